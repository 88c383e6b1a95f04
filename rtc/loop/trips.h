/* The causes of trips, and the watch on saturation. docs/reference/trips.md has the rules. */
#pragma once

#include "rtc/loop/loop.h"

enum trip_kind {
    TRIP_NONE,
    TRIP_LIGHT_FADED,   /* detail: what is left, in per cent */
    TRIP_LIGHT_TOO_LOW, /* below trip.min_light */
    TRIP_LIGHT_IN_NOISE,
    TRIP_LIGHT_IN_PART,
    TRIP_LIGHT_UNSTEADY, /* detail: closings that did not last */
    TRIP_DIVERGED,       /* detail: the slopes over those of the open loop, in tenths */
    TRIP_NO_EFFECT,
    TRIP_SATURATION,    /* detail: actuators */
    TRIP_DAMAGED,       /* detail: frames */
    TRIP_CAMERA_SILENT, /* detail: milliseconds */
    TRIP_CAMERA_RETURNED,
    TRIP_ENGINE,
    TRIP_SEND, /* detail: the driver's errno */
};

/* A cause as numbers, since the output thread formats no text. It fits one atomic word. */
struct trip {
    _Alignas(8) int32_t kind;
    int32_t detail;
};

struct saturation_watch {
    int frames;
    double excess; /* saturated actuators beyond those allowed, summed over the commands */
    int64_t since_ns;
};

/* Takes a closed-loop command. Zero the watch when the loop closes. */
struct trip saturation_watch_command(struct saturation_watch *watch,
                                     const struct trip_settings *settings, int saturated,
                                     int actuators, int64_t now_ns);

/* A static word for scripts, or NULL for no trip. */
const char *trip_code(struct trip trip);

/* The reason in plain words. Not for real-time threads. */
void trip_describe(struct trip trip, struct engine *engine, char *text, size_t size);
