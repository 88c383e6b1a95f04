/* Frames on their way to a recording, which a thread writes, so that a disk that stalls does not
 * keep the reader from the rings. Memory is taken only for the frames that wait. */
#pragma once

#include "base/core/json.h"
#include "base/telemetry/telemetry.h"

struct record_limits {
    size_t record_bytes; /* beyond this, the reader waits for the disk */
    size_t pixel_bytes;  /* beyond this, frames go without their pixels */
};

extern const struct record_limits record_usual_limits;

struct record_sink {
    void *context;
    bool (*add)(void *context, uint64_t index, const struct telemetry_record *record,
                const struct telemetry_pixels *pixels, struct error *error);
    bool (*idle)(void *context, struct error *error); /* often, while nothing waits; may be NULL */
};

/* Gives the sink something other than a frame, in its turn. */
typedef bool record_note(void *context, json_t *note, struct error *error);

struct record_queue;

/* The sink is the thread's until the queue is finished. */
struct record_queue *record_queue_start(struct record_sink sink, struct ring_geometry size,
                                        struct record_limits limits, struct error *error);

/* From any thread. Takes over the note, and drops one that is NULL. */
void record_queue_note(struct record_queue *queue, record_note *take, json_t *note);

/* Fails once writing has. */
bool record_queue_check(struct record_queue *queue, struct error *error);

/* Copies the record and takes over the pixels, which may be NULL. Fails once writing has. */
bool record_queue_add(struct record_queue *queue, uint64_t index,
                      const struct telemetry_record *record, struct telemetry_pixels *pixels,
                      struct error *error);

/* Writes what waits, and releases the queue. Fails if any frame could not be written. */
bool record_queue_finish(struct record_queue *queue, struct error *error);
