/* The configuration: an INI file and its overrides, checked against the table of keys.
 *
 *     config = config_read(...);
 *     config_add_keys(config, ...);    the keys of the drivers that it names
 *     config_finish(config, ...);
 *
 * Keys are named "section.key", in any case. Nothing here locks: a caller that commits changes
 * keeps other threads out meanwhile. */
#pragma once

#include "base/core/common.h"
#include "base/core/error.h"
#include "config/keys.h"

#include <linux/limits.h>
#include <stdint.h>

#define CONFIG_MAX_CORES 63    /* in a list */
#define CONFIG_NAME_BYTES 128  /* of a "section.key" */
#define CONFIG_LONGEST_NAME 32 /* of a device or an offset */

struct config;

/* Converts and checks every key of the table. Keys that it does not know, which may be a driver's,
 * wait for config_finish(). Overrides are "section.key=value", with paths relative to the working
 * directory; the last one for a key wins. */
struct config *config_read(const char *path, const char *const *overrides, size_t override_count,
                           struct error *error);

/* Adds a driver's keys and converts their values. Their section is the device's, from
 * config_section(). The structures are copied; their texts must outlive the configuration. One
 * hides a key of the table that is younger than the plugin ABI. */
bool config_add_keys(struct config *config, const struct config_key *keys, size_t count,
                     struct error *error);

/* Refuses keys that are still unknown, then required keys that are missing. */
bool config_finish(struct config *config, struct error *error);

void config_free(struct config *config); /* takes NULL */

/* The INI file, as the user named it. */
const char *config_path(const struct config *config);

/* A device has a section of its own, [camera] or [camera.NAME], with all of the table's keys for
 * its kind. They are numbered in the order of the file, and each kind has 1 to MAX_DEVICES: without
 * a section there is a plain one, or for sensors one for each of several cameras. */
enum config_kind { CONFIG_CAMERA, CONFIG_SENSOR, CONFIG_MIRROR, CONFIG_KINDS };

int config_device_count(const struct config *config, enum config_kind kind);

/* "camera" and "", or "camera.lgs" and "lgs". The texts last as long as the configuration. */
const char *config_section(const struct config *config, enum config_kind kind, int device);
const char *config_device_name(const struct config *config, enum config_kind kind, int device);

/* Of a key's section. CONFIG_KINDS and -1 if that is no device's. */
enum config_kind config_kind_of(const char *section);
int config_device_of(const struct config *config, const char *section);

/* The number of the camera that a sensor reads, or -1. */
int config_sensor_camera(const struct config *config, int sensor, struct error *error);

struct config_name {
    char text[CONFIG_NAME_BYTES];
};

struct config_name config_name(const char *section, const char *key);

/* As in config_number(config, CONFIG_KEY(section, "min")). It lasts until the statement ends. */
#define CONFIG_KEY(section, key) (config_name(section, key).text)

/* Every key, with the drivers' and the offsets'. */
const struct config_key *config_all_keys(const struct config *config, size_t *count);

/* For a name that a user typed. NULL, with a suggestion, if there is no such key. An offset
 * that is not in use is the table's, which has no value. */
const struct config_key *config_find(const struct config *config, const char *name,
                                     struct error *error);

/* These take the name of a key that exists; any other is a bug, and aborts. A key that was left
 * out has its default. Without one its text is NULL and its number 0. */
bool config_given(const struct config *config, const char *name);
bool config_written(const struct config *config, const char *name); /* in the file, or by --set */
const char *config_in_file(const struct config *config, const char *name); /* verbatim, or NULL */
const char *config_text(const struct config *config, const char *name);    /* of any type */
double config_number(const struct config *config, const char *name);
int config_integer(const struct config *config, const char *name);
bool config_switch(const struct config *config, const char *name);
int config_cores(const struct config *config, const char *name, int cores[CONFIG_MAX_CORES]);
void config_actuators(const struct config *config, const char *name, bool listed[MAX_ACTUATORS]);

/* Puts where the key's value came from before the error's text: "bench.ini:12: control.matrix: ",
 * "--set control.matrix: ", or "bench.ini: control.matrix: " if it was left out. */
void config_format_prefix(const struct config *config, const char *name, struct error *error);

/* Yields false, for `return config_blame(...)`. */
#define config_blame(config, name, error)                                                          \
    (config_format_prefix(config, name, error), error_failed())

struct config_value {
    double number;
    char text[PATH_MAX]; /* "" for no value: an array that is taken away */
    bool unset;          /* by a live change: this is the default, or no value */
};

/* Of a key from config_find(), which may be a driver's that hides the table's. */
const struct config_value *config_value_of(const struct config *config,
                                           const struct config_key *key);

struct config_change {
    const struct config_key *key;
    struct config_value value;
    char name[CONFIG_NAME_BYTES]; /* in lower case */
};

/* A live change takes two steps, so that one which the loop refuses leaves the old value.
 * This refuses a key that is unknown or not live, and a bad value. A path is relative to the
 * working directory. An empty text unsets a key that may be left out. */
bool config_propose(const struct config *config, const char *name, const char *text,
                    struct config_change *change, struct error *error);
void config_commit(struct config *config, const struct config_change *change);

/* Back to what the file says, or the default. */
bool config_revert(struct config *config, const char *name, struct error *error);

/* Who last changed a key while the service ran; zeros if nobody has. */
struct config_stamp {
    uint64_t revision;
    bool by_task;
};

/* Also takes the name of an offset that is not in use. */
struct config_stamp config_stamp(const struct config *config, const char *name);

/* A copy on which to commit several changes while the original stays in use. Its other keys can
 * catch up with the original's, and its changes be merged back. */
struct config *config_copy(const struct config *config, struct error *error);
void config_catch_up(struct config *copy, const struct config *original);
void config_merge(struct config *original, const struct config *copy, struct config_stamp stamp);
bool config_is_fresh(const struct config *copy, const struct config_key *key); /* one of those */

/* Offsets lie in channels 0 to MAX_OFFSETS - 1. The key of an empty channel has no value. */
const char *config_offset_name(const struct config *config, int channel);

/* Comes between the two steps for an offset. A copy must have caught up first, and no offset of
 * the original may change until the merge. The channel is -1 for taking away an offset that is not
 * there. */
bool config_place_offset(struct config *config, struct config_change *change, int *channel,
                         struct error *error);

/* A line "section.key = value" for each key that has a value. The caller frees it; NULL if out of
 * memory. */
char *config_dump(const struct config *config);
