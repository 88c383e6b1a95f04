/* One mirror as the steps move it: shapes are played in step with the camera's frames, through the
 * guard, and telemetry tells what was really sent. */
#pragma once

#include "ao/linalg/matrix.h"
#include "tools/calibrate/calibrate.h"

#define EXCITATION_USUAL_POKE 0.05     /* of the mirror's range; more only for want of signal */
#define EXCITATION_LARGEST_POKE 0.16   /* unless the user asks for more */
#define EXCITATION_LEAST_SNR 4         /* of an interaction matrix that may go into use */
#define EXCITATION_SLOPE_ACCURACY 1e-4 /* the noise of a camera that has none */

/* Shapes have a value for each *free* actuator, one that is neither disabled nor a slave. */
struct excitation {
    struct calibration *run;
    const struct layout_mirror *mirror;
    int count;
    int *actuators; /* their places in the joined command */
    double max_step;
};

/* excitation.c */

/* Takes a zeroed stage, which is to be closed either way. Refuses too large an --amplitude. */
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

#define PUSHPULL_LEAST_FRAMES 2 /* that give a noise */

/* Each row is half the difference between a pattern's push and its pull. */
struct response {
    struct matrix commands; /* (patterns, free actuators), as the guard sent them */
    struct matrix slopes;   /* (patterns, slopes) */
    struct matrix variance; /* (1, slopes): of an element of `slopes`, from frame to frame */
};

struct pushpull {
    const struct matrix *patterns;
    double amplitude;
    int frames;                        /* to average, for each push and each pull */
    double progress_from, progress_to; /* equal for none */
};

/* Takes a zeroed response, which is to be freed either way. It leaves the patterns playing. */
bool pushpull_measure(const struct excitation *excitation, struct pushpull job,
                      struct response *response, struct error *error);
void pushpull_free(struct response *response);

/* patterns.c */

/* Makes (patterns, free actuators), each with a largest value of 1. `kind` is as for --patterns,
 * and `count` limits modes unless it is 0. */
bool patterns_make(const struct excitation *excitation, const char *kind, int count,
                   struct matrix *patterns, struct error *error);

/* Makes one row: "waffle", or else the letter F. */
bool patterns_draw(const struct excitation *excitation, const char *name, struct matrix *pattern,
                   struct error *error);

bool patterns_are_modes(const char *kind);

/* At least so many rows of +1 and -1, whose columns are orthogonal. */
bool patterns_hadamard(struct matrix *patterns, int least_rows, int columns, struct error *error);

/* amplitude.c */

struct amplitude {
    double value;
    double linearity; /* the sensor's gain at this amplitude over that at half of it; or NaN */
    double snr;       /* of one pattern, pushed and pulled for PUSHPULL_LEAST_FRAMES each */
};

/* Tries a few of the patterns: at --amplitude, or at growing ones until the sensor's response bends
 * or the guard holds the mirror back. */
bool amplitude_choose(const struct excitation *excitation, const struct matrix *patterns,
                      struct amplitude *amplitude, struct error *error);
