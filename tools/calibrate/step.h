/* A step of `aortc calibrate`. Each has a file, a line here and a row in command.c. */
#pragma once

#include "tools/options.h"

#define STATE_BIT(state) (1U << (state))
#define ANY_STATE (~0U)

#define CALIBRATE_STEP_OPTIONS 24 /* of a step's own */

struct calibration;

struct calibrate_step {
    const char *name;
    const char *summary;         /* one line, for the list of steps */
    const char *about, *example; /* for its --help */
    int frames;                  /* by default; 0 if it takes no --frames */
    double sky_share;            /* of the --frames of a run with --sky; 0 keeps `frames` */
    unsigned states;             /* the STATE_BITs in which it works */
    bool needs_boxes, needs_mirror;
    bool moves_mirror;    /* the loop is opened first */
    bool takes_amplitude; /* --amplitude */
    bool each_sensor;     /* --sensor picks one */
    bool saves_nothing;   /* so it may run beside another calibration */

    /* Options of its own. `settings` is that many zeroed bytes, and later run->settings. `options`
     * puts the defaults there, fills rows that point into it, and returns their count. `all` takes
     * the options of all its steps, so their names must differ. */
    size_t settings_bytes;
    size_t (*options)(void *settings, struct command_option *rows);
    size_t options_alone; /* so many of its last rows are not for `all` */

    /* Optional; comes before anything is connected. It refuses options that do not go together, and
     * sets `*offline` if they need no service: `run` then has no client, and can only report. */
    bool (*check)(void *settings, bool *offline, struct error *error);

    bool (*run)(struct calibration *run, struct error *error);
};

extern const struct calibrate_step calibrate_dark;
extern const struct calibrate_step calibrate_flat_field;
extern const struct calibrate_step calibrate_spots;
extern const struct calibrate_step calibrate_reference;
extern const struct calibrate_step calibrate_latency;
extern const struct calibrate_step calibrate_flatten;
extern const struct calibrate_step calibrate_rejection;
extern const struct calibrate_step calibrate_interaction;
extern const struct calibrate_step calibrate_control;
extern const struct calibrate_step calibrate_offsets;
extern const struct calibrate_step calibrate_mount;
extern const struct calibrate_step calibrate_tune, calibrate_poke; /* commands of their own */

/* For the dashboard's forms: `all` and then each step, or NULL beyond them; and the options of one,
 * whose places to store are not to be used. */
const struct calibrate_step *calibrate_step_at(size_t index);
size_t calibrate_list_options(const struct calibrate_step *step,
                              struct command_option options[OPTIONS_MAX]);

/* Makes a whole command of one step, such as `aortc tune`. argv[0] is the command's name. */
bool calibrate_command(const struct calibrate_step *step, int argc, char **argv,
                       struct error *error);
