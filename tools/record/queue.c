#include "tools/record/queue.h"

#include "base/os/clock.h"
#include "base/os/thread.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#define IDLE_NS (50 * NS_PER_MS)

/* Each is over two seconds of the xao size at 2 kHz. */
const struct record_limits record_usual_limits = {96 << 20, 512 << 20};

struct item {
    STAILQ_ENTRY(item) next;
    record_note *take; /* NULL for a frame */
    json_t *note;
    uint64_t index;
    struct telemetry_pixels *pixels;
    size_t pixel_bytes;
    _Alignas(struct telemetry_record) unsigned char record[];
};

struct record_queue {
    struct record_sink sink;
    struct ring_geometry size;
    struct record_limits limits;
    size_t item_bytes;
    struct thread writer;
    struct error failure;

    pthread_mutex_t lock; /* for all that follows */
    pthread_cond_t changed;
    STAILQ_HEAD(, item) items;
    struct record_limits used;
    bool finishing, failed;
};

/* NULL if none waits, which at the end sets `*over`. */
static struct item *take_item(struct record_queue *queue, bool failed, bool *over)
{
    pthread_mutex_lock(&queue->lock);
    queue->failed = failed;
    struct item *item = STAILQ_FIRST(&queue->items);
    if (item) {
        STAILQ_REMOVE_HEAD(&queue->items, next);
        queue->used.record_bytes -= queue->item_bytes;
        queue->used.pixel_bytes -= item->pixel_bytes;
        pthread_cond_broadcast(&queue->changed);
    }
    *over = !item && queue->finishing;
    pthread_mutex_unlock(&queue->lock);
    return item;
}

static void await_item(struct record_queue *queue)
{
    struct timespec end = clock_timespec(clock_now_ns() + IDLE_NS);
    pthread_mutex_lock(&queue->lock);
    if (STAILQ_EMPTY(&queue->items) && !queue->finishing)
        pthread_cond_clockwait(&queue->changed, &queue->lock, CLOCK_MONOTONIC, &end);
    pthread_mutex_unlock(&queue->lock);
}

static bool write_item(struct record_queue *queue, const struct item *item)
{
    struct record_sink sink = queue->sink;
    if (!item)
        return !sink.idle || sink.idle(sink.context, &queue->failure);
    return item->take ? item->take(sink.context, item->note, &queue->failure)
                      : sink.add(sink.context, item->index, (const void *)item->record,
                                 item->pixels, &queue->failure);
}

static void write_items(void *argument)
{
    struct record_queue *queue = argument;
    for (bool failed = false, over;;) {
        struct item *item = take_item(queue, failed, &over);
        if (over)
            return;
        failed = failed || !write_item(queue, item);
        if (item) {
            free(item->pixels);
            json_decref(item->note);
            free(item);
        } else {
            await_item(queue);
        }
    }
}

struct record_queue *record_queue_start(struct record_sink sink, struct ring_geometry size,
                                        struct record_limits limits, struct error *error)
{
    struct record_queue *queue = malloc(sizeof *queue);
    if (!queue) {
        (void)error_no_memory(error);
        return NULL;
    }
    *queue = (struct record_queue){
        .sink = sink,
        .size = size,
        .limits = limits,
        .item_bytes = sizeof(struct item) + telemetry_record_bytes(size.slopes, size.actuators),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&queue->items);
    if (thread_start(&queue->writer, "writer", (struct thread_wish){.core = THREAD_ANY_CORE},
                     write_items, queue, error))
        return queue;
    free(queue);
    return NULL;
}

/* Locked. The writer empties the queue even after a failure, so the wait ends. */
static void enqueue(struct record_queue *queue, struct item *item)
{
    while (queue->used.record_bytes >= queue->limits.record_bytes)
        pthread_cond_wait(&queue->changed, &queue->lock);
    if (queue->used.pixel_bytes >= queue->limits.pixel_bytes) {
        free(item->pixels);
        item->pixels = NULL;
    }
    item->pixel_bytes =
        item->pixels ? telemetry_pixels_bytes(queue->size, item->pixels->format) : 0;
    queue->used.record_bytes += queue->item_bytes;
    queue->used.pixel_bytes += item->pixel_bytes;
    STAILQ_INSERT_TAIL(&queue->items, item, next);
    pthread_cond_broadcast(&queue->changed);
}

bool record_queue_add(struct record_queue *queue, uint64_t index,
                      const struct telemetry_record *record, struct telemetry_pixels *pixels,
                      struct error *error)
{
    struct item *item = malloc(queue->item_bytes);
    if (!item) {
        free(pixels);
        return error_no_memory(error);
    }
    *item = (struct item){.index = index, .pixels = pixels};
    memcpy(item->record, record, queue->item_bytes - sizeof *item);
    pthread_mutex_lock(&queue->lock);
    enqueue(queue, item);
    pthread_mutex_unlock(&queue->lock);
    return record_queue_check(queue, error);
}

void record_queue_note(struct record_queue *queue, record_note *take, json_t *note)
{
    struct item *item = note ? malloc(sizeof *item) : NULL;
    if (!item) {
        json_decref(note);
        return;
    }
    *item = (struct item){.take = take, .note = note};
    pthread_mutex_lock(&queue->lock);
    enqueue(queue, item);
    pthread_mutex_unlock(&queue->lock);
}

bool record_queue_check(struct record_queue *queue, struct error *error)
{
    pthread_mutex_lock(&queue->lock);
    bool failed = queue->failed;
    pthread_mutex_unlock(&queue->lock);
    if (failed)
        *error = queue->failure;
    return !failed;
}

bool record_queue_finish(struct record_queue *queue, struct error *error)
{
    pthread_mutex_lock(&queue->lock);
    queue->finishing = true;
    pthread_cond_signal(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    thread_join(&queue->writer);
    bool failed = queue->failed;
    if (failed)
        *error = queue->failure;
    free(queue);
    return !failed;
}
