/* From the control keys and their arrays to a law's spec. The matrix, the modes and the interaction
 * matrix may be large, so a setup has them in memory only while its law needs them. */
#pragma once

#include "rtc/parameters/setup.h"

/* Reads the large arrays that the law needs and the setup lacks, marking their kinds in `recalled`
 * unless that is NULL, and checks the whole law. */
bool laws_complete(struct setup *setup, bool recalled[PARAMETER_KINDS], struct error *error);

/* Of a setup that is complete. Its arrays are the setup's. */
struct law_spec laws_spec(const struct setup *setup);

/* Whether the array stays in memory once a loop has it. */
bool laws_hold(const struct setup *setup, enum parameter_kind kind);

/* Whether reading this file, which is a calibration set's, can wait until the law needs it. */
bool laws_defer(const struct setup *setup, enum parameter_kind kind, const char *path);

/* Whether a calibration set's file for this key suits the law. */
bool laws_take_from_set(const struct config *config, const struct config_key *key);

/* Whether a change of this key needs a new design, unlike the gain and the leak. */
bool laws_own_key(const struct config_key *key);

/* What only making the matrices would show, for a caller that makes none. */
bool laws_check_modes(const struct setup *setup, struct error *error);

/* Keeps the products in the background from crowding the real-time threads off their cores. */
void laws_spare_cores(const struct config *config);
