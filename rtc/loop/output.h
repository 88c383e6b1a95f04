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
    _Atomic float light;
    struct saturation saturation;
    _Atomic uint64_t pixels_saturated;
    int64_t last_frame_ns;
    int64_t busy_since_ns; /* or 0 */
    struct latency latency;
};

void output_run(void *output);

/* output_rings.c. The pixels are those of the slot in hand; it returns how many are saturated. */
bool output_create_rings(struct output *output, const struct loop_spec *spec, struct error *error);
uint32_t output_write_pixels(struct output *output, const struct pool_frame *frame);
void output_write_record(struct output *output, const struct telemetry_record *heading);
