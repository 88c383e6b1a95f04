/* Where a setup's arrays come from at start: the INI file, else the current calibration set. */
#pragma once

#include "rtc/control/setup.h"

/* The folder that `<service.calibration>/current` leads to now; "" if there is none. */
void sources_current_set(const struct config *config, char folder[PATH_MAX]);

/* The name of the key that names the role's file. */
const char *sources_key(const struct config *config, enum array_role role);

/* Reads the role's array into the setup, if it has a file. */
bool sources_read(struct setup *setup, enum array_role role, struct error *error);

/* Checks it against the setup's geometry, and notes a set's file in the configuration. */
bool sources_accept(struct setup *setup, enum array_role role, struct error *error);

/* Sets the boxes and the count of slopes, from a table or from the grid's keys. */
bool sources_load_boxes(struct setup *setup, struct error *error);

/* Gives a key that was left out the value in use, for `ctl get` and for recordings. */
void sources_note_text(struct config *config, const char *key, const char *text);
void sources_note_number(struct config *config, const char *key, double number);
