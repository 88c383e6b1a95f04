#include "rtc/loop/trips.h"

#include "base/common.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* How much of each frame goes into a level. */
#define FOLLOWING 0.25F
#define RISING (1.0F / 256)

/* On a slow camera, a frame or two at the limits are not yet a habit. */
#define FEWEST_SATURATED_FRAMES 10

static struct trip judge_light(const struct light_watch *watch,
                               const struct trip_settings *settings, float light)
{
    if (light < settings->light_fraction * watch->level)
        return (struct trip){TRIP_LIGHT_FADED, (int32_t)(100 * (light / watch->level))};
    return (struct trip){light < settings->min_light ? TRIP_LIGHT_TOO_LOW : TRIP_NONE, 0};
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
        *watch = (struct light_watch){.known = true, .level = light, .last = light};
    float lasting = LESSER(light, watch->last); /* without a single flash */
    watch->last = light;
    struct trip trip = judge_light(watch, settings, light);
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

struct trip saturation_watch_command(struct saturation_watch *watch,
                                     const struct trip_settings *settings, int saturated,
                                     int actuators, int64_t now_ns)
{
    if (settings->saturation_fraction == 0 || saturated == 0 ||
        (float)saturated < settings->saturation_fraction * (float)actuators) {
        watch->frames = 0;
        return (struct trip){TRIP_NONE, 0};
    }
    if (watch->frames == 0)
        watch->since_ns = now_ns;
    watch->frames += watch->frames < FEWEST_SATURATED_FRAMES;
    bool sustained = watch->frames == FEWEST_SATURATED_FRAMES &&
                     now_ns - watch->since_ns >= settings->saturation_ns;
    return (struct trip){sustained ? TRIP_SATURATION : TRIP_NONE, saturated};
}

void trip_describe(struct trip trip, struct engine *engine, char *text, size_t size)
{
    switch (trip.kind) {
    case TRIP_LIGHT_FADED:
        snprintf(text, size, "light lost: it fell to %d%% of its level (trip.light_fraction)",
                 trip.detail);
        break;
    case TRIP_LIGHT_TOO_LOW:
        snprintf(text, size, "light lost: the mean box has less than trip.min_light");
        break;
    case TRIP_SATURATION:
        snprintf(text, size,
                 "the mirror is saturated: %d actuators stayed at a limit (trip.saturation_ms)",
                 trip.detail);
        break;
    case TRIP_DAMAGED:
        snprintf(text, size, "%d frames in a row were damaged, or not finite (trip.damaged_frames)",
                 trip.detail);
        break;
    case TRIP_CAMERA_SILENT:
        snprintf(text, size, "the camera sent no whole frame for %d ms (camera.timeout_ms)",
                 trip.detail);
        break;
    case TRIP_CAMERA_RETURNED:
        snprintf(text, size, "the camera was lost and has come back; check its frames");
        break;
    case TRIP_ENGINE:
        snprintf(text, size, "the %s engine failed: %s", engine_info(engine)->name,
                 engine_failure(engine));
        break;
    case TRIP_SEND:
        snprintf(text, size, "the mirror driver could not send: %s", strerror(trip.detail));
        break;
    default:
        *text = '\0';
    }
}
