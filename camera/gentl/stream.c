/* The producer fills buffers of ours. Its calls lock, so a thread of this file's waits for them. */
#include "camera/gentl/stream.h"

#include "base/core/counter.h"
#include "base/os/clock.h"
#include "base/os/thread.h"
#include "camera/genicam/feature.h"
#include "camera/gentl/buffer.h"

#define WAIT_MS 100 /* not every producer's EventKill ends a wait */
#define KEPT_BACK 2 /* one being filled, and the next */
#define MOST_KEPT_BACK (ARRIVALS_MOST_BUFFERS - 8)
#define MOST_ALIGNMENT (2 << 20) /* which large memory has */

struct gentl_stream {
    struct arrivals arrivals;
    const struct gentl_device *device;
    struct buffer_reader reader;
    gentl_handle buffers[ARRIVALS_MOST_BUFFERS], event;
    int announced;
    bool acquiring;
    struct thread waiter;
    atomic_bool quit, failed;
    uint64_t underruns; /* the producer's count of frames for which it had no buffer */
    uint32_t overruns;
};

uint64_t stream_ask(const struct gentl_device *device, int32_t what)
{
    uint64_t value = 0;
    return GENTL_CALL(device->api, DSGetInfo, device->handles[MODULE_STREAM], what, &(int32_t){0},
                      &value, &(size_t){sizeof value}) == GC_ERR_SUCCESS
               ? value
               : 0;
}

bool stream_has_failed(struct intake *intake)
{
    return ((struct gentl_stream *)intake)->failed;
}

static void queue(struct arrivals *arrivals, int index)
{
    struct gentl_stream *stream = (struct gentl_stream *)arrivals;
    if (GENTL_CALL(stream->reader.api, DSQueueBuffer, stream->reader.stream,
                   stream->buffers[index]))
        stream->failed = true;
}

/* The producer is asked only where something is missing, which keeps the call off a sound frame. */
static void count_underruns(struct gentl_stream *stream)
{
    uint64_t underruns = stream_ask(stream->device, STREAM_INFO_NUM_UNDERRUN);
    stream->overruns += underruns != stream->underruns;
    stream->underruns = underruns;
}

static void post(struct gentl_stream *stream, int index, int64_t now_ns)
{
    struct arrivals *arrivals = &stream->arrivals;
    gentl_handle buffer = stream->buffers[index];
    uint64_t expected = arrivals->number + 1;
    struct arrival arrival = {index, .layout = arrivals->intake.layout, .time_ns = now_ns};
    enum buffer_verdict verdict =
        buffer_read(&stream->reader, buffer, arrivals_bytes(arrivals, index), &arrival);
    arrival.whole = verdict == BUFFER_WHOLE;
    /* The id of a frame whose beginning was lost may be anything. */
    arrival.number = verdict == BUFFER_INCOMPLETE
                         ? expected
                         : arrivals_number(arrivals, buffer_id(&stream->reader, buffer));
    if (arrival.number != expected)
        count_underruns(stream);
    arrival.drops = stream->overruns;
    counter_add(&arrivals->intake.heard, 1);
    counter_add(&arrivals->intake.wrong_layout, verdict == BUFFER_MISSHAPEN);
    stream->overruns += !arrivals_offer(arrivals, &arrival);
}

static int index_of(const struct gentl_stream *stream, gentl_handle buffer)
{
    int index = stream->announced - 1;
    while (index >= 0 && stream->buffers[index] != buffer)
        index--;
    return index;
}

static void await_buffers(void *argument)
{
    struct gentl_stream *stream = argument;
    while (!stream->quit && !stream->failed) {
        struct gentl_new_buffer news = {0};
        int32_t status = GENTL_CALL(stream->reader.api, EventGetData, stream->event, &news,
                                    &(size_t){sizeof news}, WAIT_MS);
        int64_t now_ns = clock_now_ns();
        int index = status == GC_ERR_SUCCESS ? index_of(stream, news.buffer) : -1;
        if (index >= 0)
            post(stream, index, now_ns);
        else if (status != GC_ERR_TIMEOUT)
            stream->failed = true;
    }
}

static struct intake *stream_create(const struct connection *connection, size_t room)
{
    uint64_t alignment = stream_ask(connection->own, STREAM_INFO_BUF_ALIGNMENT);
    uint64_t fewest = stream_ask(connection->own, STREAM_INFO_BUF_ANNOUNCE_MIN);
    struct arrivals_spec spec = {ROUND_UP(room, CLAMP(alignment, 1, MOST_ALIGNMENT)),
                                 (int)CLAMP(fewest, KEPT_BACK, MOST_KEPT_BACK), true, queue};
    return (struct intake *)arrivals_create(sizeof(struct gentl_stream), spec);
}

static bool announce(struct gentl_stream *stream, GError **error)
{
    const struct buffer_reader *reader = &stream->reader;
    for (int i = 0; i < stream->arrivals.count; i++, stream->announced++)
        if (!GENTL_TRY(reader->api, error, DSAnnounceBuffer, reader->stream,
                       arrivals_bytes(&stream->arrivals, i), reader->announced_bytes, NULL,
                       &stream->buffers[i]))
            return false;
    return true;
}

static void start_waiter(struct gentl_stream *stream, GError **error)
{
    struct error cause = {.text = "the producer will not queue a buffer"};
    if (stream->failed ||
        !thread_start(&stream->waiter, "gentl", (struct thread_wish){.core = THREAD_ANY_CORE},
                      await_buffers, stream, &cause))
        g_set_error_literal(error, ARV_DEVICE_ERROR, ARV_DEVICE_ERROR_UNKNOWN, cause.text);
}

/* A producer may take the frames' size from the camera as it starts, so that is locked by then. */
static void stream_attach(struct intake *intake, struct connection *connection, GError **error)
{
    struct gentl_stream *stream = (struct gentl_stream *)intake;
    const struct gentl_device *device = stream->device = connection->own;
    gentl_handle handle = device->handles[MODULE_STREAM];
    stream->reader = (struct buffer_reader){device->api, handle,
                                            .announced_bytes = connection->accepted.payload_bytes};
    stream->quit = stream->failed = false;
    stream->underruns = 0;
    if (!arrivals_check_payload(&stream->arrivals, stream->reader.announced_bytes, error) ||
        !announce(stream, error) ||
        !GENTL_TRY(device->api, error, GCRegisterEvent, handle, EVENT_NEW_BUFFER, &stream->event))
        return;
    arrivals_begin(&stream->arrivals);
    feature_lock_transport(connection->camera, true, NULL);
    stream->acquiring = GENTL_TRY(device->api, error, DSStartAcquisition, handle,
                                  ACQ_START_FLAGS_DEFAULT, GENTL_INFINITE);
    if (stream->acquiring)
        start_waiter(stream, error);
}

static void stream_detach(struct intake *intake)
{
    struct gentl_stream *stream = (struct gentl_stream *)intake;
    const struct gentl_api *api = stream->reader.api;
    gentl_handle handle = stream->reader.stream;
    stream->quit = true;
    if (stream->waiter.started)
        GENTL_CALL(api, EventKill, stream->event);
    thread_join(&stream->waiter);
    if (stream->acquiring)
        GENTL_CALL(api, DSStopAcquisition, handle, ACQ_STOP_FLAGS_KILL);
    GENTL_CALL(api, DSFlushQueue, handle, ACQ_QUEUE_ALL_DISCARD);
    if (stream->event)
        GENTL_CALL(api, GCUnregisterEvent, handle, EVENT_NEW_BUFFER);
    for (int i = 0; i < stream->announced; i++)
        GENTL_CALL(api, DSRevokeBuffer, handle, stream->buffers[i], &(void *){0}, &(void *){0});
    stream->announced = 0;
    stream->acquiring = false;
    stream->event = NULL;
}

const struct receiver receiver_gentl = {
    .create = stream_create,
    .destroy = arrivals_destroy,
    .attach = stream_attach,
    .detach = stream_detach,
    .restart = arrivals_restart,
    .read = arrivals_read,
};
