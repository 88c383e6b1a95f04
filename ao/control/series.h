/* A stretch of closed-loop telemetry, turned into each mode's open-loop motion. */
#pragma once

#include "ao/control/delay.h"
#include "ao/control/modal_model.h"

#include <stdint.h>

/* What a frame is good for. */
enum frame_use {
    FRAME_FIRST,  /* after a long gap, so that nothing earlier is known */
    FRAME_EARLY,  /* too soon after that to be judged */
    FRAME_MISSED, /* the loop did not have it; its values repeat the last */
    FRAME_COUNTED,
};

/* Frames that follow a first one early, in which a filter fills and a start is forgotten. */
#define SERIES_EARLY_FRAMES 40

struct series {
    const struct modal_model *model;
    double delay;
    int capacity, frames, gaps;
    uint64_t added; /* frames that were ever stored */
    enum frame_use *uses;
    float *clipped;              /* for each frame: the part of the actuators at a limit */
    struct matrix open, applied; /* (modes, capacity); see struct mode_series */
    struct matrix probe;         /* likewise: the probe within `applied` */
    size_t slid;                 /* values by which those three lie past their memory's start */
    struct matrix gains;         /* one row: the optical gains that are allowed for */
    uint64_t probed_until;       /* `added`, at the last frame that saw a probe */

    /* Frames on their way in. */
    float *bias;
    float *recent; /* corrections and probes, by the frame that they answer */
    float *slopes, *seen,
        *seen_probe;  /* of the last `waiting` frames, which are not yet projected */
    float *block;     /* room for their projection */
    int waiting, age; /* the age is in frames since the last long gap */
    uint64_t next_index, next_frame;
};

struct mode_series {
    int frames;
    const enum frame_use *uses;
    const double *open;    /* what the sensor would have measured with no correction */
    const double *applied; /* what the running loop's correction added to that */
};

/* A frame that was answered in closed loop. */
struct series_frame {
    uint64_t index, number; /* among all that the loop used; the camera's */
    const float *values;    /* the slopes, then the command */
    unsigned clipped;       /* actuators */
    const float *probe;     /* within the command, or NULL */
};

/* The model must outlast it. `bias` is what a command holds besides the correction, and is copied.
 * The caller frees the series, whether this failed or not. */
bool series_create(struct series *series, const struct modal_model *model, double delay,
                   const float *bias, int capacity, struct error *error);
void series_free(struct series *series); /* leaves it zeroed */

/* Does nothing once the series is full. */
void series_add(struct series *series, struct series_frame frame);

/* From now on, and in the frames that it has, what the sensor measured is divided by these. NULL
 * stands for ones. */
void series_set_optical_gains(struct series *series, const float *gains);

/* Forgets all but the latest frames. */
void series_keep(struct series *series, int frames);

/* Comes between adding frames and any of the following. */
void series_project(struct series *series);

struct mode_series series_of_mode(const struct series *series, int mode);
int series_counted(const struct series *series);
double series_clipped(const struct series *series); /* the mean */

/* The mean square that the sensor measured, as a command's. */
double series_power(const struct series *series);
bool series_has_power(const struct series *series); /* much quicker */
