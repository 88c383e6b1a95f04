#include "rtc/loop/trips.h"

#include <stdio.h>
#include <string.h>

/* On a slow camera, a frame or two at the limits are not yet a habit. */
#define FEWEST_SATURATED_FRAMES 10

/* By the mean share since it began, so that a dip does not start the clock again. */
struct trip saturation_watch_command(struct saturation_watch *watch,
                                     const struct trip_settings *settings, int saturated,
                                     int actuators, int64_t now_ns)
{
    float excess = (float)saturated - settings->saturation_fraction * (float)actuators;
    watch->excess += excess;
    if (settings->saturation_fraction == 0 || actuators == 0 || watch->excess < 0) {
        *watch = (struct saturation_watch){0};
        return (struct trip){TRIP_NONE, 0};
    }
    if (watch->frames == 0)
        watch->since_ns = now_ns;
    watch->frames += watch->frames < FEWEST_SATURATED_FRAMES;
    bool sustained = excess >= 0 && watch->frames == FEWEST_SATURATED_FRAMES &&
                     now_ns - watch->since_ns >= settings->saturation_ns;
    return (struct trip){sustained ? TRIP_SATURATION : TRIP_NONE, saturated};
}

const char *trip_code(struct trip trip)
{
    static const char *const codes[] = {[TRIP_LIGHT_FADED] = "light",
                                        [TRIP_LIGHT_TOO_LOW] = "light",
                                        [TRIP_LIGHT_IN_NOISE] = "light",
                                        [TRIP_LIGHT_IN_PART] = "light-in-part",
                                        [TRIP_LIGHT_UNSTEADY] = "light",
                                        [TRIP_DIVERGED] = "divergence",
                                        [TRIP_NO_EFFECT] = "divergence",
                                        [TRIP_SATURATION] = "saturation",
                                        [TRIP_DAMAGED] = "damaged-frames",
                                        [TRIP_CAMERA_SILENT] = "camera-silent",
                                        [TRIP_CAMERA_RETURNED] = "camera-returned",
                                        [TRIP_ENGINE] = "engine",
                                        [TRIP_SEND] = "send"};
    return codes[trip.kind];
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
    case TRIP_LIGHT_IN_NOISE:
        snprintf(text, size, "light lost: the boxes hold nothing that stands out of the noise");
        break;
    case TRIP_LIGHT_IN_PART:
        snprintf(text, size,
                 "light lost in part of the pupil, which still gives slopes; take a new dark, or "
                 "find the boxes again");
        break;
    case TRIP_LIGHT_UNSTEADY:
        snprintf(text, size,
                 "light lost again, soon after each of %d closings (trip.recover_attempts)",
                 trip.detail);
        break;
    case TRIP_DIVERGED:
        snprintf(text, size,
                 "the loop diverged: its slopes were %.1f times those of the open loop; check the "
                 "gain, the control matrix and the pupil's alignment (trip.divergence)",
                 trip.detail / 10.0);
        break;
    case TRIP_NO_EFFECT:
        snprintf(text, size,
                 "the loop diverged: a large correction did not make the slopes smaller; check the "
                 "mirror's power, the control matrix and the pupil's alignment (trip.divergence)");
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
