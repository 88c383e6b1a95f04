/* One run of `aortc calibrate`, through which a step asks the service, saves and reports.
 *
 * The steps of one run save into one new set, which begins as a copy of the current one and becomes
 * current when the run has ended well. */
#pragma once

#include "ao/estimate/impulse_response.h"
#include "base/core/common.h"
#include "base/files/array_file.h"
#include "base/files/calibration.h"
#include "base/layout/geometry.h"
#include "tools/calibrate/step.h"
#include "tools/layout_json.h"
#include "tools/telemetry_reader.h"

#include <math.h>

#define CALIBRATE_MAX_CARDS 16

struct calibrate_options {
    int frames;       /* or 0 for each step's own default */
    int settle;       /* or -1 to go by the delay */
    double amplitude; /* or 0 for the step's choice */
    const char *socket, *sensor, *name, *progress;
    bool json, force, sky;
};

struct calibration {
    struct calibrate_options options;
    bool in_all;
    bool judges;      /* it is `aortc calibrate`, which refuses what it knows to be bad */
    bool quiet;       /* it shows no progress */
    bool doubted;     /* and it has */
    bool forced_poke; /* --force has accepted another client's pattern */
    json_t *before;   /* calibrate_values_in_use() when the run began */
    struct client *client;
    json_t *results; /* by step */

    /* These are made anew when boxes are put into use. */
    struct telemetry_reader *reader;
    struct ring_geometry size; /* of the joined frame, slopes and command */
    json_t *status;
    struct system_layout layout;

    struct lags lags;           /* zeros while the delay is not known */
    double delays[MAX_MIRRORS]; /* in frames, once this run has measured them */
    uint64_t record_index;      /* of the latest frame, in the rings */

    char sets[PATH_MAX];   /* the folder of all sets */
    char parent[PATH_MAX]; /* the current set's folder, or "" */
    char source[PATH_MAX]; /* whose files the new set begins with: that, or a killed run's */
    char fresh[PATH_MAX];  /* the new set's, or "" until something is saved */
    json_t *saved_steps;   /* the names of those that have saved into it */

    const struct calibrate_plan *plan;
    const struct calibrate_step *step; /* the present one */
    void *settings;                    /* its own options */
    int frames;                        /* that it averages */
    unsigned states;                   /* that it may see; any other ends it */
    int percent_shown;                 /* or -1 */
};

/* run.c */

struct calibrate_plan {
    size_t count;
    struct {
        const struct calibrate_step *step;
        void *settings;
    } items[16];
    bool offline;
};

bool calibrate_run(struct calibration *run, const struct calibrate_plan *plan, struct error *error);

/* Runs another step of the plan within the present one, and reports nothing of it. */
bool calibrate_run_quietly(struct calibration *run, const struct calibrate_step *step,
                           struct error *error);

/* Whether the service was in one of these states when the run began. */
bool calibrate_check_state(const struct calibration *run, unsigned states, struct error *error);

/* devices.c */

/* Reads the status and opens the rings, at the start or once more. */
bool calibrate_attach(struct calibration *run, struct error *error);

/* False if --sensor names another. */
bool calibrate_is_chosen(const struct calibration *run, const struct layout_sensor *sensor);

/* A request that is only a name, such as "open", and whose reply is of no interest. */
bool calibrate_request(const struct calibration *run, const char *command, struct error *error);

/* The hash of the boxes that a file of this kind and device is made for. */
const char *calibrate_geometry(const struct calibration *run, enum calibration_kind kind,
                               const char *device);

/* The value of "section.key" or "section.DEVICE.key", for the caller to release. */
json_t *calibrate_get(const struct calibration *run, const char *section, const char *device,
                      const char *key, struct error *error);

/* Leaves `*number` as it is if the key has none. */
bool calibrate_get_number(const struct calibration *run, const char *section, const char *device,
                          const char *key, double *number, struct error *error);

/* The file that a key names now, or "". */
bool calibrate_get_file(const struct calibration *run, const char *section, const char *device,
                        const char *key, char path[PATH_MAX], struct error *error);

/* Whether the user gave the sensor's boxes, as a grid or as a file that is not in a set. `all`
 * leaves such boxes alone. */
bool calibrate_has_own_boxes(const struct calibration *run, const struct layout_sensor *sensor,
                             bool *own, struct error *error);

/* doubt.c */

/* For a result that is known to be bad. It fails, or with --force warns and yields true. */
bool calibrate_doubt(struct calibration *run, struct error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Doubts the run if another client has a pattern on the mirror. The run's own must have ended. */
bool calibrate_check_unpoked(struct calibration *run, struct error *error);

/* files.c. `device` is the name of a sensor or a mirror, and "" for a file of [control]. */

struct calibrate_file {
    enum calibration_kind kind;
    const char *device; /* NULL for "" */
    const struct array *array;
    const struct array_card *cards; /* the step's settings; format, date and geometry are added */
    size_t card_count;
};

/* Writes it into the new set. The last file that a step writes for a device is the `file` of its
 * results, so write the main one last. */
bool calibrate_write(struct calibration *run, struct calibrate_file file, struct error *error);
bool calibrate_write_number(struct calibration *run, enum calibration_kind kind, const char *device,
                            double number, struct error *error);

/* Whether the present step has put anything into the new set. */
bool calibrate_has_saved(const struct calibration *run);

/* Where the step may write a file of its own, such as a picture: "NEW_SET/name[.DEVICE]ending".
 * What the set had under that name is gone. */
bool calibrate_path(struct calibration *run, const char *name, const char *device,
                    const char *ending, char path[PATH_MAX], struct error *error);

/* The file of the set as this run has left it so far; "" if there is none. Fails if it was made for
 * other boxes. */
bool calibrate_find(const struct calibration *run, enum calibration_kind kind, const char *device,
                    char path[PATH_MAX], struct error *error);

bool calibrate_zeros(struct array *array, size_t count, struct error *error);

/* Reads the `count` values of the file that the kind's key names now. If it names none: ones for a
 * flat field, and otherwise zeros. */
bool calibrate_read_in_use(struct calibration *run, enum calibration_kind kind, const char *device,
                           size_t count, struct array *array, struct error *error);

/* control.interaction, or else the set's; "" if there is none. The array then stays zeroed, unless
 * it is `needed`. */
bool calibrate_find_interaction(const struct calibration *run, char path[PATH_MAX],
                                struct error *error);
bool calibrate_read_interaction(const struct calibration *run, bool needed,
                                struct array *interaction, struct error *error);

/* use.c */

/* Writes the file and gives it to the service. New boxes renew the reader, size and devices. */
bool calibrate_save(struct calibration *run, struct calibrate_file file, struct error *error);

/* For what a step chooses in passing: each saves it unless the user has given that key a value.
 * `*number` becomes the value in use. */
bool calibrate_offer(struct calibration *run, struct calibrate_file file, struct error *error);
bool calibrate_offer_number(struct calibration *run, enum calibration_kind kind, const char *device,
                            double *number, struct error *error);

/* Takes an outdated file out of the new set, and out of use if it came from a set. */
bool calibrate_drop(struct calibration *run, enum calibration_kind kind, const char *device,
                    struct error *error);

/* For files of [control] that must go into use on one frame. Writes one, or takes it out of the set
 * if it has no values, and adds its key to the `values` of a client_update(), unless NULL. */
bool calibrate_stage(struct calibration *run, struct calibrate_file file, json_t *values,
                     struct error *error);

/* Makes the new set current, as the end of a run does. A step that goes on saves into another. */
bool calibrate_commit(struct calibration *run, struct error *error);

/* reload.c */

/* By key, the values of all that a set can hold, for the caller to release. */
json_t *calibrate_values_in_use(const struct calibration *run);

/* Loads the current set again, and puts back the numbers and the user's own files of `before`. */
bool calibrate_reload(const struct calibration *run, json_t *before, struct error *error);

/* Does so if a file in use was in a set that has been removed since. */
bool calibrate_follow_removals(struct calibration *run, json_t *in_use, struct error *error);

/* Sets run->source. A killed run leaves an unfinished set in use, which the next one carries on. */
void calibrate_find_source(struct calibration *run);

/* bias.c. Each makes an (actuators) array for the caller to free, also after a failure. */

bool calibrate_read_offsets(struct calibration *run, struct array *sum, struct error *error);
bool calibrate_read_bias(struct calibration *run, struct array *sum,
                         struct error *error); /* and flats */

/* Doubts a measurement for which the mirror, which held `command`, was not at that bias. */
bool calibrate_check_on_flat(struct calibration *run, const float *command, struct error *error);

/* Fails while mirror.disturbance plays. */
bool calibrate_check_undisturbed(const struct calibration *run, struct error *error);

/* report.c */

void calibrate_progress(struct calibration *run, double fraction);
void calibrate_end_progress(struct calibration *run);

/* The present step's results for a device, which stay the run's. Those of a named device are under
 * `devices`. */
json_t *calibrate_results(struct calibration *run, const char *device);

/* How good the result is: `figures` for --json, which it releases, and the same in words. */
void calibrate_report(struct calibration *run, const char *device, json_t *figures,
                      const char *format, ...) __attribute__((format(printf, 4, 5)));

/* Warns, unless the list is empty: "what (3, 17, 40): remedy". */
void calibrate_warn_of(const json_t *numbers, const char *what, const char *remedy);
void calibrate_warn_of_dead(const json_t *actuators);

/* Puts a device's name, if it has one, before an error's text. */
static inline bool calibrate_blame(const char *device, struct error *error)
{
    return *device && error_prefix(error, "%s: ", device);
}
