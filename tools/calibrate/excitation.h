/* One mirror as the steps move it: shapes are played in step with the camera's frames, through the
 * guard, and telemetry tells what was really sent. */
#pragma once

#include "ao/estimate/amplitude.h"
#include "tools/calibrate/calibrate.h"

/* Shapes have a value for each *free* actuator, one that is neither disabled nor a slave. */
struct excitation {
    struct calibration *run;
    const struct layout_mirror *mirror;
    int count;
    int *actuators; /* their places in the joined command */
    double max_step;
};

/* excitation.c */

/* Takes a zeroed one, which is to be closed either way. Refuses too large an --amplitude. */
bool excitation_open(struct excitation *excitation, struct calibration *run,
                     const struct layout_mirror *mirror, struct error *error);
void excitation_close(struct excitation *excitation);

static inline double excitation_range(const struct excitation *excitation)
{
    return excitation->mirror->max - excitation->mirror->min;
}

/* Puts `scale` times a shape into a joined command. */
void excitation_spread(const struct excitation *excitation, const double *shape, double scale,
                       float *command);

/* How much of a shape a frame's command has. */
double excitation_along(const struct excitation *excitation, const double *shape,
                        const struct telemetry_record *record);

struct playing {
    uint64_t first_frame; /* whose command has the first step */
    uint64_t generation;
};

/* Plays (steps, actuators), a step for each camera frame and over and over, until the next call or
 * the end of the connection. The reader goes on from the first step. */
bool excitation_play(struct calibration *run, const struct array *steps, struct playing *playing,
                     struct error *error);

/* Ends that. `done` says how the work went; its error is then the one that is kept. */
bool excitation_stop(struct calibration *run, bool done, struct error *error);

/* The next frame, and how many frames after the first step's it came. */
const struct telemetry_record *excitation_next_frame(struct calibration *run,
                                                     const struct playing *playing,
                                                     uint64_t *position, struct error *error);

/* pushpull.c */

struct pushpull {
    const struct matrix *patterns;
    double amplitude;
    int frames;                        /* to average, for each push and each pull */
    double progress_from, progress_to; /* equal for none */
};

/* Takes a zeroed response, which is to be freed either way. It leaves the patterns playing. */
bool pushpull_measure(const struct excitation *excitation, struct pushpull job,
                      struct response *response, struct error *error);

/* patterns.c */

/* Makes (patterns, free actuators), each with a largest value of 1. `kind` is as for --patterns,
 * and `count` limits modes unless it is 0. */
bool patterns_make(const struct excitation *excitation, const char *kind, int count,
                   struct matrix *patterns, struct error *error);

/* Makes one row: "waffle", or else the letter F. */
bool patterns_draw(const struct excitation *excitation, const char *name, struct matrix *pattern,
                   struct error *error);

bool patterns_are_modes(const char *kind);
