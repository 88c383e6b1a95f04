/* Frames on their way to a recording, which a thread writes, so that a disk that stalls does not
 * keep the reader from the rings. Memory is taken only for the frames that wait. */
#pragma once

#include "base/files/recording.h"

struct record_limits {
    size_t record_bytes; /* beyond this, the reader waits for the disk */
    size_t pixel_bytes;  /* beyond this, frames go without their pixels */
};

struct record_queue;

/* The recording is the thread's until the queue is finished. */
struct record_queue *record_queue_start(struct recording *recording, struct ring_geometry size,
                                        struct record_limits limits, struct error *error);

/* Copies the record and takes over the pixels, which may be NULL. Fails once writing has. */
bool record_queue_add(struct record_queue *queue, uint64_t index,
                      const struct telemetry_record *record, struct telemetry_pixels *pixels,
                      struct error *error);

/* Writes what waits, and releases the queue. Fails if any frame could not be written. */
bool record_queue_finish(struct record_queue *queue, struct error *error);
