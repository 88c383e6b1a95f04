/* Everything that the loop needs, checked. loading.h makes one. */
#pragma once

#include "base/core/json.h"
#include "rtc/devices/devices.h"
#include "rtc/loop/loop.h"
#include "rtc/parameters/arrays.h"
#include "rtc/rtc.h"

#define DARK_SETTINGS_BYTES 4096

/* Where an array came from. */
struct array_notes {
    uint64_t identity; /* of its file when that was loaded */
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
    bool running;              /* this is a transaction or a snapshot of the running service */
};

static inline struct array *setup_array(struct setup *setup, struct parameter_id id)
{
    return parameter_owner(id.kind) == CONFIG_KINDS ? &setup->arrays[id.kind]
                                                    : &setup->parts[id.kind][id.device];
}
