/* What changes with simulated time: settings that drift, clouds, the winds' travel and the phase of
 * the vibration. */
#pragma once

#include "sim/atmosphere.h"
#include "sim/keys.h"
#include "sim/pupil.h"

struct star {
    double x_arcsec, y_arcsec;
    double height_m; /* of a laser, or 0 */
};

struct weather {
    double now[SIM_BENCH_KEYS]; /* the settings, as far as they have drifted */
    double light;               /* the part that the cloud lets through */

    double goals[SIM_BENCH_KEYS], speeds[SIM_BENCH_KEYS]; /* those are for each frame */
    double drawn_r0_m, cloud_age_s, vibration_phase;
    struct {
        double x_m, y_m;
    } blown[1 + SIM_HIGH_LAYERS];
};

void weather_begin(struct weather *weather, const double *settings);
void weather_pass_frame(struct weather *weather, const _Atomic double *settings);

/* Adds the layers on the way to a star. They are different parts of one screen. */
void weather_add_air(const struct weather *weather, struct atmosphere *screen,
                     const struct pupil *pupil, struct star star, float *path_nm);

void weather_add_vibration(const struct weather *weather, const struct pupil *pupil,
                           float *path_nm);
