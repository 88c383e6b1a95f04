/* Whole frames that a library writes into buffers of ours. Its queues lock, so one thread, the
 * poster, uses them, and passes frames to the ingest thread through a ring that does not. */
#pragma once

#include "base/os/event.h"
#include "camera/genicam/intake.h"

#define ARRIVALS_MOST_BUFFERS 64

struct arrival {
    int buffer;
    bool whole;
    uint64_t number;
    size_t start;              /* of the image in its buffer */
    struct wire_layout layout; /* of this frame; `big_endian` if the library says so */
    int64_t time_ns;
    uint32_t drops; /* as in a receipt */
};

struct arrivals;

struct arrivals_spec {
    size_t room;   /* of each buffer */
    int kept_back; /* buffers that the library must always have */
    bool lends;    /* the host may read frames where they lie */
    void (*queue)(struct arrivals *arrivals, int buffer); /* gives one to the library */
};

/* A receiver's struct begins with this. */
struct arrivals {
    struct intake intake;
    struct arrivals_spec spec;
    int count;
    uint8_t *bytes;
    struct aortc_memory memory;

    /* The poster's. */
    alignas(CACHE_LINE) _Atomic uint64_t posted;
    _Atomic uint64_t returned; /* arrivals whose buffers have gone back */
    struct event news;
    struct arrival ring[ARRIVALS_MOST_BUFFERS];
    bool prioritised, numbered;
    uint64_t id, number; /* of the last frame */

    alignas(CACHE_LINE) _Atomic uint64_t taken;
    _Atomic pid_t reader;
};

/* A zeroed struct of that `size`, or NULL. */
struct arrivals *arrivals_create(size_t size, struct arrivals_spec spec);

static inline uint8_t *arrivals_bytes(const struct arrivals *arrivals, int buffer)
{
    return arrivals->bytes + buffer * arrivals->spec.room;
}

/* A camera that has returned may ask for more than it did at first. */
bool arrivals_check_payload(const struct arrivals *arrivals, size_t bytes, GError **error);

/* Before a connection's first frame: queues the buffers. */
void arrivals_begin(struct arrivals *arrivals);

/* The poster. A number that rises, from an id that may wrap at any width, or stand still. */
uint64_t arrivals_number(struct arrivals *arrivals, uint64_t id);

/* The poster. Passes a frame on, and queues the buffers that the host is done with. False if the
 * host is too far behind: the frame is then dropped, which the gap in the numbers will show. */
bool arrivals_offer(struct arrivals *arrivals, const struct arrival *arrival);

/* For a receiver. */
void arrivals_destroy(struct intake *intake);
void arrivals_restart(struct intake *intake);
struct receipt arrivals_read(struct intake *intake, struct aortc_frame *frame,
                             struct aortc_loan *loan, int64_t timeout_ns);
