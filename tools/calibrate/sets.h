/* The folder of calibration sets. A set never changes once it has been current. */
#pragma once

#include "base/core/json.h"
#include "base/files/calibration.h"

#define SETS_REJECTION_PLOT "rejection.svg" /* later sets do not inherit it */

/* sets.c. `sets` is that folder, and `set` the folder of one. */

void sets_folder_of(const json_t *status, char sets[PATH_MAX]);

bool sets_make_folder(const char *sets, struct error *error);

/* Makes the folder and keeps other calibrations out until the descriptor is closed. -1 on failure.
 */
int sets_claim(const char *sets, struct error *error);

bool sets_check_name(const char *name, struct error *error);
bool sets_check_unused(const char *sets, const char *name, struct error *error);

/* "" if there is none. */
void sets_current(const char *sets, char set[PATH_MAX]);

/* Whether the file lies in one of the sets, or in one that has been removed. */
bool sets_contain(const char *sets, const char *path);

/* Makes a set with the files of `source`, which rolls back to `parent`. Either may be "". A NULL
 * name is the date and time. */
bool sets_create(const char *sets, const char *parent, const char *source, const char *name,
                 char set[PATH_MAX], struct error *error);

/* If the file lies in an unfinished set that was made from `parent`, that becomes `source`, unless
 * `source` is a later such set. */
void sets_prefer_unfinished(const char *path, const char *parent, char source[PATH_MAX]);

/* Records what made the set. */
bool sets_describe(const char *set, const char *parent, json_t *steps, bool finished,
                   struct error *error);

/* That record, for the caller to release; a bare one for a set that was made by hand. */
json_t *sets_description(const char *set);
bool sets_is_older(const json_t *description, const json_t *other);

/* If `current` is a folder, as made by hand, it becomes a dated set with a link to it. */
bool sets_adopt(const char *sets, struct error *error);

/* Makes `current` a link to a set, in one step. */
bool sets_make_current(const char *sets, const char *name, struct error *error);

/* notes.c */

struct client;

/* Notes which values of the service's INI file the sets have taken the place of, for its next
 * start. `before` has the values by key before a run, or is NULL. Without a client, it is every
 * array. */
bool sets_note_replaced(const char *sets, struct client *client, const json_t *before,
                        struct error *error);

/* sets_command.c: list, use and rollback */

extern const char sets_summary[];
bool sets_has_command(const char *name);
bool sets_command(const char *name, int argc, char **argv, struct error *error);
