#include "rtc/loop/light.h"

#include <math.h>

/* How much of each frame goes into a level. */
#define FOLLOWING 0.25F
#define RISING (1.0F / 256)

#define UNEVEN 2       /* times it may be noise that is not normal */
#define DARK_SHARE 16  /* one patch in so many */
#define NOISY_LOOKS 8  /* a twinkle is shorter */
#define STEADY_LOOKS 4 /* a few pixels of noise may once look clear */
#define UNCHANGED 0.03F
#define ALIKE 0.3F

/* Evidence, in sigmas. That of noise alone, over a few looks, is within 0.4. */
#define CERTAIN 6.0F
#define ENOUGH 2.0F
#define ENOUGH_ALONE 3.0F /* from one look */

/* Counts the looks in a row at which something holds. */
static bool is_steady(int *looks, bool holds)
{
    *looks = holds ? LESSER(*looks + 1, STEADY_LOOKS) : 0;
    return *looks == STEADY_LOOKS;
}

/* Without a measured noise, or beneath a bright sky, only a signal that was there can be missed:
 * a scene, or a spot that fills its box, never stands out from its own darker pixels. */
static bool has_sunk(const struct light_watch *watch, float fraction, struct snr snr, float light)
{
    return snr.power <= (snr.noise > 0 ? 1 : UNEVEN) * snr.variance &&
           snr.power < fraction * fraction * watch->clear_power && light < watch->clear_light;
}

/* Boxes that have gone dark give no slopes, unless they lie under a bright sky, or the dark is
 * missing or out of date. */
static bool follows_noise_in_part(struct light_watch *watch, struct snr snr)
{
    int dark = 0, bright = 0;
    for (int i = 0; i < snr.patch_count; i++) {
        struct patch_watch *patch = &watch->patches[i];
        bool clear = is_steady(&patch->clear_looks, snr.clear >> i & 1);
        patch->was_lit |= clear || snr.referenced >> i & 1;
        int looks = patch->noisy_looks + (patch->was_lit && snr.noisy >> i & 1 ? 1 : -1);
        patch->noisy_looks = LESSER(GREATER(looks, 0), 2 * NOISY_LOOKS);
        dark += looks >= NOISY_LOOKS && !patch->clear_looks;
        bright += clear;
    }
    return dark * DARK_SHARE >= snr.patch_count && bright * 4 >= snr.patch_count;
}

/* A star too faint to show in one box still shows in all of them together, and the noise of a
 * bright sky has contrast but does not last. Returns whether this frame alone shows a signal. */
static bool weigh_evidence(struct light_watch *watch, struct snr snr, float light)
{
    bool above = snr.power > snr.noise;
    if (!snr.by_contrast) {
        watch->evidence = above ? CERTAIN : 0;
        return above;
    }
    bool is_new = snr.power > 2 * watch->looked_power; /* so the memory knows nothing of it */
    bool plain = snr.power > SNR_TOWERING * snr.variance || snr.likeness > ALIKE || is_new;
    float found = above && plain ? CERTAIN : LESSER(snr.smoothness, CERTAIN);
    if (light < watch->looked_light / 2 && found < ENOUGH_ALONE)
        watch->evidence = 0;
    else
        watch->evidence += (above && plain ? 1 : FOLLOWING) * (found - watch->evidence);
    return found > ENOUGH_ALONE;
}

static bool has_noisy_patch(const struct light_watch *watch)
{
    for (int i = 0; i < SNR_MAX_PATCHES; i++)
        if (watch->patches[i].noisy_looks)
            return true;
    return false;
}

bool light_is_steady(const struct light_watch *watch, float light)
{
    return watch->quiet_looks == STEADY_LOOKS &&
           fabsf(light - watch->looked_light) <= UNCHANGED * watch->looked_light;
}

void light_watch_look(struct light_watch *watch, const struct trip_settings *settings,
                      struct snr snr, float light, bool guarding)
{
    bool measured = snr.noise > 0, towers = snr.power > SNR_TOWERING * snr.variance;
    if (is_steady(&watch->towering_looks, towers)) {
        watch->clear_power = guarding ? fmaxf(snr.power, watch->clear_power) : snr.power;
        watch->clear_light = light;
    }
    if (!measured)
        watch->evidence = CERTAIN;
    watch->stands_out = measured ? weigh_evidence(watch, snr, light) : towers;
    bool in_part = follows_noise_in_part(watch, snr);
    bool in_noise = measured && watch->evidence < ENOUGH;
    bool proven = measured && snr.by_contrast && watch->stands_out;
    if (in_noise || (!proven && has_sunk(watch, settings->light_fraction, snr, light)))
        watch->finding = TRIP_LIGHT_IN_NOISE;
    else
        watch->finding = in_part ? TRIP_LIGHT_IN_PART : TRIP_NONE;
    if (measured && !guarding && !towers) /* the noise suffices to judge the next source by */
        watch->clear_power = 0;
    bool well = !watch->finding && watch->evidence == CERTAIN && !has_noisy_patch(watch);
    is_steady(&watch->quiet_looks, well);
    watch->looked = true;
    watch->looked_light = light;
    watch->looked_power = snr.power;
}

static struct trip judge_light(const struct light_watch *watch,
                               const struct trip_settings *settings, float light)
{
    bool excused = settings->light_fraction_yields && watch->stands_out;
    if (settings->light_fraction > 0 && watch->finding == TRIP_LIGHT_IN_NOISE)
        return (struct trip){watch->finding, 0};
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
