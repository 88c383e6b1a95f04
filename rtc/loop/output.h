/* The output thread: drives the engine, answers each frame, then writes its telemetry. */
#pragma once

#include "base/core/saturation.h"
#include "rtc/loop/latency.h"
#include "rtc/loop/pool.h"
#include "rtc/loop/state_machine.h"

/* A letter for the `requests` mailbox. */
struct output_request {
    enum loop_request request;
    const char *refusal; /* the answer */
};

/* How far the pixels of the slot in hand are in their ring. It starts as zeros. */
struct pixel_copy {
    struct telemetry_pixels *entry;
    size_t bytes;
    struct saturation_tally tally;
};

struct output {
    alignas(CACHE_LINE) struct engine *engine;
    struct pool *pool;
    struct joined *joined; /* NULL with one camera */
    struct event *news;
    struct mailbox *next_generation;
    struct ring *records, *pixels;
    struct ring_geometry geometry;
    const _Atomic int *damaged_run; /* the ingest thread's */
    int64_t engine_timeout_ns, longest_sleep_ns;

    struct thread thread;
    atomic_bool quit;
    struct mailbox requests;
    struct state_machine machine;

    int slot; /* claimed, with a job started on it; or POOL_NO_SLOT */
    struct engine_job job;
    bool answered; /* its frame has had its command */
    bool borrows;  /* it may read the cameras' own memory */
    struct pixel_copy copy;
    struct telemetry_record *record; /* the one being written */
    _Atomic float light;
    struct saturation saturation;
    _Atomic uint64_t pixels_saturated;
    int64_t last_frame_ns;
    int64_t busy_since_ns; /* or 0 */
    int64_t usual_busy_ns; /* the engine's time after the last rows; seldom more */
    bool rehearsed;        /* since then */
    int64_t rehearsed_ns;
    struct latency latency;
};

void output_run(void *output);
void output_meanwhile(void *output); /* for the engine */

/* output_rings.c. The pixels are those of the slot in hand. */
bool output_create_rings(struct output *output, const struct loop_spec *spec, struct error *error);

/* Copies a microsecond's worth of pixels. False if not so many more are ready. */
bool output_copy_band(struct output *output);

void output_write_record(struct output *output, const struct telemetry_record *heading);

/* Copies the other pixels, and lets readers have them and the record. Without a frame, whose copy
 * was torn, they get only the record. */
void output_publish(struct output *output, const struct pool_frame *frame);
