/* What the steps of `aortc calibrate` share. Each step has a file, and a row in calibrate.c. */
#pragma once

#include "base/array.h"
#include "tools/feed.h"
#include "tools/inverse.h"
#include "tools/tally.h"

#include <linux/limits.h>

#define STATE_BIT(state) (1U << (state))

struct calibrate_options {
    int frames; /* or 0 for each step's own default */
    int settle;
    double amplitude; /* or 0 for a fraction of the mirror's range */
    struct inverse_limit limit;
    bool json;
};

struct calibration;

struct calibrate_step {
    const char *name; /* also of its file */
    const char *key;  /* that puts the file into use, or NULL */
    int frames;       /* by default */
    unsigned states;  /* the STATE_BITs in which it works */
    bool needs_boxes, needs_mirror, moves_mirror;
    bool (*run)(struct calibration *run, struct error *error);
};

extern const struct calibrate_step calibrate_dark, calibrate_reference, calibrate_interaction,
    calibrate_control;

struct calibration {
    struct calibrate_options options;
    struct client *client;
    struct feed *feed;
    struct ring_geometry size;
    const json_t *status; /* the service's, at the start */
    const char *folder;
    json_t *results; /* by step */

    const struct calibrate_step *step; /* the present one */
    int frames;                        /* that it averages */
    unsigned states;                   /* that it may see; any other ends it */
    int percent_shown;                 /* on the terminal's last line, or -1 */
};

/* calibrate_measure.c. Each first waits until the mirror has stood still for options.settle frames,
 * and gives an average for the caller to release. */

struct average {
    struct tally *tallies; /* for each pixel, or each slope */
    float *command;        /* that the mirror held throughout */
};

/* A box's slopes count only in the frames where it has light. */
bool calibrate_average_slopes(struct calibration *run, int frames, bool show_progress,
                              struct average *average, struct error *error);
bool calibrate_average_pixels(struct calibration *run, int frames, bool show_progress,
                              struct average *average, struct error *error);
void calibrate_free_average(struct average *average); /* also a zeroed one */

/* calibrate_files.c */

/* Makes the folder and keeps other calibrations out until the descriptor is closed. -1 on failure.
 */
int calibrate_claim_folder(const char *folder, struct error *error);

bool calibrate_path(const struct calibration *run, const char *name, const char *ending,
                    char path[PATH_MAX], struct error *error);

/* Reads the `count` values of the file that a key names now; zeros if it names none. */
bool calibrate_read_in_use(struct calibration *run, const char *key, size_t count,
                           struct array *array, struct error *error);

#define CALIBRATE_MAX_CARDS 8

/* Saves the step's result, with its settings as cards, and puts it into use. */
bool calibrate_save(struct calibration *run, const struct array *array,
                    const struct array_card *cards, size_t card_count, struct error *error);

/* calibrate_report.c */

void calibrate_progress(struct calibration *run, double fraction);
void calibrate_end_progress(struct calibration *run);

/* How good the saved result is: `figures` for --json, which it releases, and the same in words. */
void calibrate_report(struct calibration *run, json_t *figures, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Warns, unless the list is empty: "what (3, 17, 40): remedy". */
void calibrate_warn_of(const json_t *numbers, const char *what, const char *remedy);
