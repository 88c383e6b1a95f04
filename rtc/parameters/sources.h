/* Where a setup's arrays come from: the files that its configuration names, which may be those of
 * the current calibration set. */
#pragma once

#include "base/files/calibration.h"
#include "rtc/parameters/setup.h"

/* The folder that `<service.calibration>/current` leads to now; "" if there is none. */
void sources_current_set(const struct config *config, char folder[PATH_MAX]);

/* Fails if that link leads nowhere or may not be followed, which would look like having no set. */
bool sources_check_current(const struct config *config, struct error *error);

/* The file of a set that holds such arrays, or CALIBRATION_KINDS. */
enum calibration_kind sources_kind_in_set(enum parameter_kind kind);

/* Whether sets hold such arrays at all. */
bool sources_in_sets(enum parameter_kind kind);

/* Whether the setup's set has a file for this array, and its sensor a use for it. */
bool sources_set_has(const struct setup *setup, struct parameter_id id, char path[PATH_MAX]);

/* At start: gives the current set's files and numbers to keys that were left out, or whose values a
 * calibration has replaced. */
bool sources_take_set(struct setup *setup, struct error *error);

/* The same for the numbers alone. */
bool sources_take_numbers(struct setup *setup, struct error *error);

/* Says where the file was named: in the INI file, in a request or by the set. Yields false. */
bool sources_blame(const struct setup *setup, struct parameter_id id, struct error *error);

/* Adds a warning for each array of the configuration that is in use, and older than the set's. */
void sources_list_outdated(const struct setup *setup, json_t *warnings);

/* Changes the key of an array; "" takes its file away. */
void sources_name_file(struct config *config, struct parameter_id id, const char *path);

/* Gives a key that was left out the value in use, for `ctl get` and for recordings. */
void sources_note_text(struct config *config, const char *key, const char *text);
void sources_note_number(struct config *config, const char *key, double number);
