#include "rtc/loop/light.h"

#include <math.h>

/* How much of each frame goes into a level. */
#define FOLLOWING 0.25F
#define RISING (1.0F / 256)

#define TOWERING 4   /* times the power of the darker pixels */
#define UNEVEN 2 /* times it may be noise that is not normal */
#define DARK_SHARE 8 /* one patch in so many */

/* Without a measured noise, or beneath a bright sky, only a signal that was there can be missed:
 * a scene, or a spot that fills its box, never stands out from its own darker pixels. */
static bool has_sunk(const struct light_watch *watch, float fraction, struct snr snr, float light)
{
    return snr.power <= (snr.noise > 0 ? 1 : UNEVEN) * snr.variance && snr.power < fraction * fraction * watch->clear_power &&
           light < watch->clear_light;
}

/* Boxes that have gone dark give no slopes, unless the dark is missing or out of date. */
static bool follows_noise_in_part(const struct light_watch *watch, struct snr snr)
{
    int dark = __builtin_popcount(watch->clear_patches & snr.noisy);
    return dark * DARK_SHARE >= snr.patch_count &&
           __builtin_popcount(snr.clear) * 4 >= snr.patch_count;
}

void light_watch_look(struct light_watch *watch, const struct trip_settings *settings,
                      struct snr snr, float light, bool guarding)
{
    bool measured = snr.noise > 0;
    if (snr.power > TOWERING * snr.variance) {
        watch->clear_power = guarding ? fmaxf(snr.power, watch->clear_power) : snr.power;
        watch->clear_light = light;
    } else if (measured && !guarding) { /* the noise suffices to judge the next source by */
        watch->clear_power = 0;
    }
    watch->clear_patches |= snr.clear;
    watch->looked = true;
    watch->looked_light = light;
    watch->stands_out = snr.power > (measured ? snr.noise : TOWERING * snr.variance);
    if ((measured && !watch->stands_out) || has_sunk(watch, settings->light_fraction, snr, light))
        watch->finding = TRIP_LIGHT_IN_NOISE;
    else
        watch->finding = follows_noise_in_part(watch, snr) ? TRIP_LIGHT_IN_PART : TRIP_NONE;
}

static struct trip judge_light(const struct light_watch *watch,
                               const struct trip_settings *settings, float light)
{
    bool excused = settings->light_fraction_yields && watch->stands_out;
    if (!excused && light < settings->light_fraction * watch->level)
        return (struct trip){TRIP_LIGHT_FADED, (int32_t)(100 * (light / watch->level))};
    if (light < settings->min_light)
        return (struct trip){TRIP_LIGHT_TOO_LOW, 0};
    return (struct trip){settings->light_fraction > 0 ? watch->finding : TRIP_NONE, 0};
}

static void note_loss(struct light_watch *watch, float light, int64_t now_ns)
{
    if (!watch->lost) {
        watch->lost = true;
        watch->lost_since_ns = now_ns;
        watch->floor = light;
    }
    watch->floor += FOLLOWING * (light - watch->floor);
}

/* Slowly, and deaf to a single flash, which would otherwise make ordinary light look lost. */
static void raise_level(struct light_watch *watch, float light)
{
    float heard = watch->level > 0 ? LESSER(light, 2 * watch->level) : light;
    watch->level += RISING * GREATER(heard - watch->level, 0);
}

struct trip light_watch_frame(struct light_watch *watch, const struct trip_settings *settings,
                              float light, bool guarding, int64_t now_ns)
{
    if (!isfinite(light)) /* the guard refuses such a frame */
        return (struct trip){TRIP_NONE, 0};
    if (!watch->known)
        watch->level = watch->last = light;
    watch->known = true;
    float lasting = LESSER(light, watch->last); /* without a single flash */
    watch->last = light;
    struct trip trip = watch->verdict = judge_light(watch, settings, light);
    if (guarding && trip.kind) {
        note_loss(watch, light, now_ns);
        return trip;
    }
    /* After a loss the level is kept until some light is back, so that a reset and a close in the
     * dark cannot make the dark the level. */
    watch->lost = watch->lost && trip.kind && light <= 2 * watch->floor;
    if (guarding)
        raise_level(watch, light);
    else if (!watch->lost)
        watch->level += FOLLOWING * (lasting - watch->level);
    return (struct trip){TRIP_NONE, 0};
}
