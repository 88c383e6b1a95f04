/* From an INI file to everything that the loop needs, checked. */
#pragma once

#include "base/core/json.h"
#include "rtc/devices/devices.h"
#include "rtc/loop/loop.h"
#include "rtc/parameters/arrays.h"
#include "rtc/rtc.h"

#define DARK_SETTINGS_BYTES 4096

/* Where an array came from. */
struct array_notes {
    uint64_t identity; /* of its file when that was loaded; see laws.h */
    bool stamped;      /* its file says that it suits only these boxes */
    bool from_memory;  /* so its key names a file that is written only on demand */
};

struct setup {
    struct config *config; /* also holds what was found out: sizes, limits, the set's files */
    struct devices devices;
    struct geometry geometry;
    struct box *boxes; /* of all sensors, in the joined frame */

    /* Without values where there is none. A sensor's or a mirror's own is among the parts, and
     * `arrays` then has what joining.h makes of them. */
    struct array arrays[PARAMETER_KINDS], parts[PARAMETER_KINDS][MAX_DEVICES];
    struct array_notes notes[PARAMETER_KINDS][MAX_DEVICES];
    char dark_settings[MAX_SENSORS][DARK_SETTINGS_BYTES]; /* the camera's, or "" if not saved */
    double tuned_gain; /* the control.gain that the mode gains were tuned for, or 0 */

    char set_folder[PATH_MAX]; /* of the calibration set that was last loaded, or "" */
    json_t *configured;        /* the marks of the INI file's values that a set could give */
    json_t *outdated;          /* by key, its files that won at start over a set's newer ones */
    bool serves;               /* it is the service's own */
    bool running;              /* this is a draft of a change to the running service */
};

static inline struct array *setup_array(struct setup *setup, struct parameter_id id)
{
    return parameter_owner(id.kind) == CONFIG_KINDS ? &setup->arrays[id.kind]
                                                    : &setup->parts[id.kind][id.device];
}

/* Opens no device, so the size and the actuator count must be known without.
 * `width` and `height` are those of frames that the caller will supply, or 0 to take the camera's.
 */
struct setup *setup_load(const struct rtc_options *options, int width, int height,
                         struct error *error);

/* For a setup that will never run: it does without a size that only the camera could tell. */
struct setup *setup_check(const struct rtc_options *options, struct error *error);

/* The same in two steps, for the service: the first takes the configuration over, and the second
 * opens the devices. */
struct setup *setup_begin(struct config *config, struct error *error);
bool setup_open(struct setup *setup, struct error *error);

/* Texts: what is amiss with the calibration in use. The caller releases the list. */
json_t *setup_warnings(const struct setup *setup);

/* Once a loop has them: frees the large arrays that its law does not need. */
void setup_free_consumed(struct setup *setup);

/* Frees what it holds, but for the devices. */
void setup_clear(struct setup *setup);

/* Closes open devices too. Takes NULL. */
void setup_free(struct setup *setup);

/* With unnamed rings, and with devices only after setup_open(). Its arrays are the setup's. */
struct loop_spec setup_loop_spec(const struct setup *setup);

/* The parts that change while running, as the configuration has them. */
struct loop_settings setup_settings(const struct config *config);
struct engine_sensor setup_sensor(const struct setup *setup);
struct disturbance setup_disturbance(const struct array *array, const struct geometry *geometry);
