#include "sim/weather.h"

#include <math.h>
#include <string.h>

#define CLOUD_EDGE 0.1 /* of its time */

struct layer {
    double fraction, height_m, speed_m_s, direction;
};

static bool drifts(int key)
{
    return key == SIM_R0 || key == SIM_VIBRATION_HZ ||
           (key >= SIM_SHIFT_X && key <= SIM_MAGNIFICATION);
}

/* Layer 0 is the ground's. Fractions that come to more than 1 leave it none, and are scaled. */
static struct layer layer_of(const double *now, int index)
{
    double high = 0;
    for (int i = 0; i < SIM_HIGH_LAYERS; i++)
        high += now[SIM_LAYERS + i * SIM_LAYER_KEYS + SIM_LAYER_FRACTION];
    if (index == 0)
        return (struct layer){fmax(1 - high, 0), 0, now[SIM_WIND_SPEED], now[SIM_WIND_DIRECTION]};
    const double *own = &now[SIM_LAYERS + (index - 1) * SIM_LAYER_KEYS];
    return (struct layer){own[SIM_LAYER_FRACTION] / fmax(high, 1), own[SIM_LAYER_HEIGHT],
                          own[SIM_LAYER_SPEED], own[SIM_LAYER_DIRECTION]};
}

static double find_light(const struct weather *weather)
{
    const double *now = weather->now;
    double period_s = now[SIM_CLOUD_PERIOD], time_s = now[SIM_CLOUD_TIME];
    double age_s = period_s > 0 ? fmod(weather->cloud_age_s, period_s) : weather->cloud_age_s;
    double cover = time_s > 0 ? fmin(age_s, time_s - age_s) / (CLOUD_EDGE * time_s) : 1;
    return 1 - now[SIM_CLOUD] * fmin(fmax(cover, 0), 1);
}

void weather_begin(struct weather *weather, const double *settings)
{
    *weather = (struct weather){.drawn_r0_m = settings[SIM_R0]};
    memcpy(weather->now, settings, sizeof weather->now);
    memcpy(weather->goals, settings, sizeof weather->goals);
    for (int i = 0; i <= SIM_HIGH_LAYERS; i++) { /* pupils apart */
        weather->blown[i].x_m = 2.3 * i * settings[SIM_DIAMETER];
        weather->blown[i].y_m = 3.7 * i * settings[SIM_DIAMETER];
    }
}

static void follow(struct weather *weather, int key, double goal, double frames)
{
    double left = goal - weather->now[key];
    if (goal != weather->goals[key]) {
        weather->speeds[key] = fabs(left) / fmax(frames, 1);
        weather->cloud_age_s = key == SIM_CLOUD ? 0 : weather->cloud_age_s;
    }
    weather->goals[key] = goal;
    bool arrives = frames <= 1 || fabs(left) <= weather->speeds[key];
    weather->now[key] = arrives ? goal : weather->now[key] + copysign(weather->speeds[key], left);
}

void weather_pass_frame(struct weather *weather, const _Atomic double *settings)
{
    const double *now = weather->now;
    double period_s = 1 / now[SIM_FRAME_RATE];
    for (int key = 0; key < SIM_BENCH_KEYS; key++)
        follow(weather, key, settings[key], drifts(key) ? settings[SIM_DRIFT_TIME] / period_s : 0);
    for (int i = 0; i <= SIM_HIGH_LAYERS; i++) {
        struct layer layer = layer_of(now, i);
        double blown_m = layer.speed_m_s * period_s;
        weather->blown[i].x_m += blown_m * cos(layer.direction * RADIANS_PER_DEGREE);
        weather->blown[i].y_m += blown_m * sin(layer.direction * RADIANS_PER_DEGREE);
    }
    weather->vibration_phase =
        fmod(weather->vibration_phase + 2 * M_PI * now[SIM_VIBRATION_HZ] * period_s, 2 * M_PI);
    weather->cloud_age_s += period_s;
    weather->light = find_light(weather);
}

void weather_add_air(const struct weather *weather, struct atmosphere *screen,
                     const struct pupil *pupil, struct star star, float *path_nm)
{
    double strength = pow(weather->drawn_r0_m / weather->now[SIM_R0], 5.0 / 6);
    for (int i = 0; weather->now[SIM_TURBULENCE] != 0 && i <= SIM_HIGH_LAYERS; i++) {
        struct layer layer = layer_of(weather->now, i);
        double scale = star.height_m > 0 ? 1 - layer.height_m / star.height_m : 1;
        double inwards_m = (1 - scale) * pupil->diameter_m / 2;
        double m_per_arcsec = layer.height_m * RADIANS_PER_ARCSEC;
        struct footprint footprint = {
            inwards_m + star.x_arcsec * m_per_arcsec - weather->blown[i].x_m,
            inwards_m + star.y_arcsec * m_per_arcsec - weather->blown[i].y_m, scale};
        if (layer.fraction > 0 && scale > 0)
            atmosphere_add(screen, footprint, strength * sqrt(layer.fraction), path_nm);
    }
}

void weather_add_vibration(const struct weather *weather, const struct pupil *pupil, float *path_nm)
{
    double tilt = weather->now[SIM_VIBRATION] * RADIANS_PER_ARCSEC * sin(weather->vibration_phase);
    double direction = weather->now[SIM_VIBRATION_DIRECTION] * RADIANS_PER_DEGREE;
    double edge_nm = tilt * pupil->diameter_m / 2 * 1e9;
    if (edge_nm != 0)
        pupil_tilt(pupil, edge_nm * cos(direction), edge_nm * sin(direction), path_nm);
}
