#include "camera/genicam/arrivals.h"

#include "base/core/counter.h"
#include "base/core/pixel.h"
#include "base/os/clock.h"
#include "base/os/memory.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#define BUFFERED_BYTES (32 << 20)
#define FEWEST_WAITING 3 /* frames that may wait for the ingest thread */
#define FEWEST_HELD 4    /* after it has taken them: the pool's slots, and one more */
#define MOST_HELD 8      /* enough for joined cameras to wait for each other */
#define PAGE_BYTES 4096

static int is_intact(const struct aortc_memory *memory, uint64_t ticket)
{
    const struct arrivals *arrivals =
        (const void *)((const char *)memory - offsetof(struct arrivals, memory));
    atomic_thread_fence(memory_order_acquire); /* pairs with the store in reclaim() */
    return arrivals->returned <= ticket;
}

struct arrivals *arrivals_create(size_t size, struct arrivals_spec spec)
{
    spec.room = ROUND_UP(spec.room, PAGE_BYTES);
    size_t fewest = spec.kept_back + FEWEST_WAITING + (spec.lends ? FEWEST_HELD : 0);
    int count = (int)LESSER(GREATER(BUFFERED_BYTES / spec.room, fewest), ARRIVALS_MOST_BUFFERS);
    int held = spec.lends ? LESSER(count - spec.kept_back - FEWEST_WAITING, MOST_HELD) : 0;
    struct arrivals *arrivals = memory_zeroed(1, size);
    if (!arrivals || !(arrivals->bytes = memory_zeroed(count, spec.room))) {
        free(arrivals);
        return NULL;
    }
    arrivals->spec = spec;
    arrivals->count = count;
    arrivals->memory =
        (struct aortc_memory){arrivals->bytes, count * spec.room, held, is_intact, 0};
    return arrivals;
}

void arrivals_destroy(struct intake *intake)
{
    free(((struct arrivals *)intake)->bytes);
    free(intake);
}

bool arrivals_check_payload(const struct arrivals *arrivals, size_t bytes, GError **error)
{
    size_t least = wire_bytes(&arrivals->intake.layout);
    if (bytes >= least && bytes <= arrivals->spec.room)
        return true;
    g_set_error(error, ARV_DEVICE_ERROR, ARV_DEVICE_ERROR_INVALID_PARAMETER,
                "it gives %zu bytes as a frame's size, where %zu to %zu would do", bytes, least,
                arrivals->spec.room);
    return false;
}

/* Those of an earlier connection that the host may still be reading follow later. */
void arrivals_begin(struct arrivals *arrivals)
{
    arrivals->prioritised = arrivals->numbered = false;
    bool posted[ARRIVALS_MOST_BUFFERS] = {false};
    for (uint64_t i = arrivals->returned; i < arrivals->posted; i++)
        posted[arrivals->ring[i % ARRIVALS_MOST_BUFFERS].buffer] = true;
    for (int i = 0; i < arrivals->count; i++)
        if (!posted[i])
            arrivals->spec.queue(arrivals, i);
}

static void reclaim(struct arrivals *arrivals)
{
    uint64_t taken = arrivals->taken;
    for (uint64_t next = arrivals->returned; next + arrivals->memory.frames < taken; next++) {
        arrivals->returned = next + 1; /* before anything can write there */
        arrivals->spec.queue(arrivals, arrivals->ring[next % ARRIVALS_MOST_BUFFERS].buffer);
    }
}

static bool has_room(const struct arrivals *arrivals)
{
    return arrivals->posted - arrivals->returned <
           (uint64_t)arrivals->count - arrivals->spec.kept_back;
}

uint64_t arrivals_number(struct arrivals *arrivals, uint64_t id)
{
    uint64_t step = id > arrivals->id ? id - arrivals->id : 1;
    arrivals->number = arrivals->numbered ? arrivals->number + step : id;
    arrivals->numbered = true;
    arrivals->id = id;
    return arrivals->number;
}

/* The poster lies on the latency path too. New boxes replace the reader, whose successor shows
 * itself only once it joins this connection. */
static void match_readers_priority(struct arrivals *arrivals)
{
    struct sched_param parameters;
    pid_t reader = arrivals->reader;
    if (arrivals->prioritised || !reader || sched_getparam(reader, &parameters) != 0)
        return;
    if (parameters.sched_priority > 0)
        pthread_setschedparam(pthread_self(), SCHED_FIFO, &parameters);
    arrivals->prioritised = true;
}

/* Queueing takes time, so it waits until the frame is on its way, if it can. */
bool arrivals_offer(struct arrivals *arrivals, const struct arrival *arrival)
{
    if (!has_room(arrivals))
        reclaim(arrivals);
    if (!has_room(arrivals)) {
        arrivals->spec.queue(arrivals, arrival->buffer);
        return false;
    }
    arrivals->ring[arrivals->posted % ARRIVALS_MOST_BUFFERS] = *arrival;
    counter_add(&arrivals->posted, 1);
    event_signal(&arrivals->news);
    reclaim(arrivals);
    match_readers_priority(arrivals);
    return true;
}

void arrivals_restart(struct intake *intake)
{
    struct arrivals *arrivals = (struct arrivals *)intake;
    arrivals->taken = arrivals->posted;
    arrivals->reader = gettid();
}

static bool await_arrival(struct arrivals *arrivals, bool spin, int64_t deadline_ns)
{
    for (uint32_t seen; seen = event_read(&arrivals->news), arrivals->posted == arrivals->taken;) {
        if (clock_now_ns() >= deadline_ns)
            return false;
        if (spin)
            event_spin();
        else
            event_wait(&arrivals->news, seen, deadline_ns);
    }
    return true;
}

/* Whether the bytes are the host's pixels as they stand. */
static bool is_plain(const struct wire_layout *layout, size_t start)
{
    size_t bytes = pixel_bytes((enum pixel_format)layout->format->unpacked);
    return (size_t)layout->format->bits == 8 * bytes && !layout->padding &&
           !(layout->big_endian && bytes > 1) && start % bytes == 0;
}

static void deliver(struct arrivals *arrivals, const struct arrival *arrival,
                    struct aortc_frame *frame, struct aortc_loan *loan)
{
    struct intake *intake = &arrivals->intake;
    struct wire_layout layout = arrival->layout;
    if (layout.big_endian && intake->judges_order && !intake->whole)
        intake->big_endian = true;
    layout.big_endian = intake->big_endian;
    const uint8_t *bytes = arrivals_bytes(arrivals, arrival->buffer) + arrival->start;
    if (loan && arrivals->spec.lends && is_plain(&layout, arrival->start)) {
        *loan = (struct aortc_loan){&arrivals->memory, bytes, arrivals->taken};
        counter_add(&intake->in_place, 1);
    } else {
        wire_unpack(&layout, bytes, 0, layout.height, frame->pixels);
    }
}

struct receipt arrivals_read(struct intake *intake, struct aortc_frame *frame,
                             struct aortc_loan *loan, int64_t timeout_ns)
{
    struct arrivals *arrivals = (struct arrivals *)intake;
    if (!await_arrival(arrivals, frame->spin, clock_now_ns() + timeout_ns))
        return (struct receipt){AORTC_READ_TIMEOUT, 0};
    struct arrival arrival = arrivals->ring[arrivals->taken % ARRIVALS_MOST_BUFFERS];
    frame->number = arrival.number;
    frame->format = intake->layout.format->unpacked;
    frame->time_ns = arrival.time_ns;
    if (arrival.whole)
        deliver(arrivals, &arrival, frame, loan);
    counter_add(&arrivals->taken, 1);
    return (struct receipt){arrival.whole ? AORTC_READ_FRAME : AORTC_READ_DAMAGED, arrival.drops};
}
