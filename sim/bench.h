/* All that the simulated cameras and mirrors share: the clock, the atmosphere and the mirrors'
 * surfaces. The drivers are opened apart, so they meet through the process's one bench. */
#pragma once

#include "sim/keys.h"
#include "sim/relay.h"
#include "sim/science.h"
#include "sim/surface.h"
#include "sim/weather.h"

struct bench;

/* Main thread. */

/* What the first camera was described with, even if it is never opened; NULL if there is none. */
const double *bench_plan(void);
void bench_announce(const struct aortc_value *values); /* later ones change nothing */

/* Builds the planned bench for the first camera, which gets place 0. NULL if out of memory. */
struct bench *bench_add_camera(struct star star, int *place);

/* The open bench with one more owner, or NULL. */
struct bench *bench_share(void);

/* Where the new mirror's commands go. NULL if out of memory. A stroke of 0 is the bench's. */
struct relay *bench_add_mirror(struct bench *bench, int pitches, double stroke_nm);

/* The last owner frees it. Takes NULL. */
void bench_release(struct bench *bench);

const struct pupil *bench_pupil(const struct bench *bench);

/* Each camera's thread. */

struct exposure {
    uint64_t frame;       /* they count from 1 */
    const float *path_nm; /* towards its star; valid until bench_end_exposure() */
    double light;         /* the part that the cloud lets through */
    bool on_sky;          /* rather than on the calibration source */
};

/* The first camera triggers the others, and none misses a frame. False at the deadline. */
bool bench_begin_exposure(struct bench *bench, int place, int64_t deadline_ns, bool spin,
                          struct exposure *exposure);
void bench_end_exposure(struct bench *bench, int place);

/* Any thread. */

void bench_set(struct bench *bench, enum sim_key key, double value);
struct quality bench_quality(const struct bench *bench); /* the mean of the last frames */
const struct science *bench_science(const struct bench *bench);
