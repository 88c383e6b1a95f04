/* The entries of the two telemetry rings. The same index in both is the same frame. */
#pragma once

#include "base/telemetry/probe.h"
#include "base/telemetry/ring.h"

#include <stddef.h>
#include <stdint.h>

enum state { STATE_IDLE, STATE_OPEN, STATE_CLOSED, STATE_HOLD, STATE_PARKED, STATE_FAULT };

static inline const char *state_name(enum state state)
{
    static const char *const names[] = {"idle", "open", "closed", "hold", "parked", "fault"};
    return (unsigned)state <= STATE_FAULT ? names[state] : "unknown";
}

/* One for each frame used. */
struct telemetry_record {
    uint64_t frame;      /* the camera's number */
    uint64_t generation; /* of the parameters */
    double time_s;       /* Unix time of the last pixel */
    int64_t pixel_ns;    /* the same moment on CLOCK_MONOTONIC */
    float latency_us;    /* from the last pixel to the call of the mirror driver, and on the way: */
    float ingest_us;     /*   to the ingest thread's having the whole frame */
    float product_us;    /*   to the output thread's having the engine's product */
    uint32_t state;      /* enum state */
    uint32_t sent;       /* 1 if the command went to the mirror in answer to this frame */
    uint32_t clipped;    /* actuators that the guard limited; all of them if it refused */
    float light;         /* the mean of a box, in calibrated counts; the faintest sensor's */
    uint32_t saturated;  /* pixels */
    float values[]; /* the slopes, the command that the mirror holds, and a struct probe_mark */
};

static inline size_t telemetry_record_bytes(size_t slopes, size_t actuators)
{
    return sizeof(struct telemetry_record) + (slopes + actuators) * sizeof(float) +
           sizeof(struct probe_mark);
}

/* The one within the command. */
static inline struct probe_mark *telemetry_probe(const struct telemetry_record *record,
                                                 size_t slopes, size_t actuators)
{
    return (struct probe_mark *)(record->values + slopes + actuators);
}

struct telemetry_pixels {
    uint64_t frame;
    uint32_t format; /* enum pixel_format */
    uint32_t unused;
    int64_t pixel_ns; /* 0, unless a writer to the shm camera gives it */
    uint32_t reserved[10];
    unsigned char pixels[]; /* raw, as the camera gave them */
};

size_t telemetry_pixels_bytes(struct ring_geometry size, uint32_t format);

/* An entry of the pixel ring, for the caller to free; NULL if it is not there, or out of memory. */
struct telemetry_pixels *telemetry_copy_pixels(const struct ring *ring, uint64_t index);
