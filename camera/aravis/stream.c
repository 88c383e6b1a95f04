/* `receiver = aravis`: Aravis's own thread fills buffers of ours. Its queues lock, so that thread
 * alone uses them, and passes frames to the ingest thread through a ring that does not. */
#include "camera/aravis/intake.h"

#include "base/core/counter.h"
#include "base/os/clock.h"
#include "base/os/event.h"
#include "base/os/memory.h"
#include "base/os/udp.h"
#include "camera/chunks.h"
#include "camera/gaps.h"

#include <dirent.h>
#include <errno.h>
#include <linux/sock_diag.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#define MOST_BUFFERS 64
#define FEWEST_BUFFERS 6
#define BUFFERED_BYTES (32 << 20)
#define KEPT_BACK 3 /* Aravis needs a buffer to call us at all, and has up to two frames open */
#define LARGEST_PACKET (64 << 10)
#define BACKLOG_NS NS_PER_S /* in which a full socket is read to its end */

struct arrival {
    int buffer;
    bool whole;
    uint64_t id;
    size_t start, padding; /* of the image in its buffer; of its rows */
    int64_t time_ns;
    uint32_t drops;
};

struct stream {
    struct intake intake;
    size_t room;
    int buffer_count;
    uint8_t *bytes;
    ArvBuffer *buffers[MOST_BUFFERS];

    pthread_mutex_t lock; /* between Aravis's thread and the connection thread, for this group */
    ArvStream *stream;
    int socket;        /* Aravis's, or -1 */
    uint64_t returned; /* arrivals whose buffers have gone back */
    struct gaps gaps;
    struct gaps_stain stains[MOST_BUFFERS];
    uint64_t last_id;
    uint32_t socket_drops, overruns;
    int64_t backlog_until_ns;
    bool prioritised;

    struct arrival ring[MOST_BUFFERS];
    _Atomic uint64_t posted;
    struct event news;

    alignas(CACHE_LINE) _Atomic uint64_t taken;
    _Atomic pid_t reader;
    struct gvsp_sequence sequence;
};

static void stream_destroy(struct intake *intake)
{
    struct stream *stream = (struct stream *)intake;
    for (int i = 0; i < stream->buffer_count; i++)
        g_object_unref(stream->buffers[i]);
    gaps_destroy(&stream->gaps);
    free(stream->bytes);
    free(stream);
}

/* There is room for packets that are only half full. */
static struct intake *stream_create(struct wire_layout layout, size_t frame_room)
{
    (void)layout;
    size_t room = 2 * frame_room + LARGEST_PACKET;
    int count = (int)LESSER(GREATER(BUFFERED_BYTES / room, FEWEST_BUFFERS), MOST_BUFFERS);
    struct stream *stream = memory_zeroed(1, sizeof *stream);
    if (!stream)
        return NULL;
    if (!(stream->bytes = memory_zeroed(count, room)) || !gaps_create(&stream->gaps, room)) {
        stream_destroy(&stream->intake);
        return NULL;
    }
    stream->room = room;
    stream->buffer_count = count;
    pthread_mutex_init(&stream->lock, NULL);
    for (int i = 0; i < count; i++)
        stream->buffers[i] =
            arv_buffer_new_full(room, stream->bytes + i * room, &stream->buffers[i], NULL);
    return &stream->intake;
}

static uint8_t *bytes_of(const struct stream *stream, int index)
{
    return stream->bytes + index * stream->room;
}

/* A buffer keeps its last frame's description until a leader comes, and a stray packet can make
 * Aravis hand one back untouched, still marked a success. Only a leader sets the timestamp. */
static void lend(struct stream *stream, int index)
{
    gaps_wipe(&stream->gaps, bytes_of(stream, index), stream->stains[index]);
    stream->stains[index] = (struct gaps_stain){0, stream->room};
    arv_buffer_set_system_timestamp(stream->buffers[index], 0);
    arv_stream_push_buffer(stream->stream, g_object_ref(stream->buffers[index]));
}

/* Takes the padding from the leader. False if that describes other frames. */
static bool read_leader(ArvBuffer *buffer, struct wire_layout *layout)
{
    ArvBufferPayloadType type = arv_buffer_get_payload_type(buffer);
    if (type != ARV_BUFFER_PAYLOAD_TYPE_IMAGE &&
        type != ARV_BUFFER_PAYLOAD_TYPE_EXTENDED_CHUNK_DATA)
        return type == ARV_BUFFER_PAYLOAD_TYPE_CHUNK_DATA;
    gint padding = 0;
    arv_buffer_get_image_padding(buffer, &padding, NULL);
    layout->padding = (size_t)padding;
    return arv_buffer_get_image_pixel_format(buffer) == layout->format->code &&
           arv_buffer_get_image_width(buffer) == layout->width &&
           arv_buffer_get_image_height(buffer) == layout->height;
}

/* Aravis also calls it a success if the buffer was too small, or the packets too short. */
static bool is_whole(struct stream *stream, ArvBuffer *buffer, struct arrival *arrival)
{
    if (arv_buffer_get_status(buffer) != ARV_BUFFER_STATUS_SUCCESS)
        return false;
    struct wire_layout layout = stream->intake.layout;
    bool ours = read_leader(buffer, &layout) && wire_bytes(&layout) <= stream->room;
    uint8_t *bytes = bytes_of(stream, arrival->buffer);
    size_t size = 0;
    arv_buffer_get_data(buffer, &size);
    bool whole = ours && gaps_close(&stream->gaps, bytes, size, wire_bytes(&layout),
                                    &stream->stains[arrival->buffer]);
    if (ours && arv_buffer_get_payload_type(buffer) == ARV_BUFFER_PAYLOAD_TYPE_CHUNK_DATA) {
        struct image_chunk image = chunks_find_image(&layout, bytes, whole ? size : 0);
        arrival->start = image.start;
        ours = image.length || (!whole && size >= wire_bytes(&layout));
    }
    arrival->padding = layout.padding;
    counter_add(&stream->intake.wrong_layout, !ours);
    return whole && ours;
}

/* The socket is asked only where something is missing, which keeps the call off a sound frame.
 * Its count includes gaps that still wait in its queue, so it answers for those that follow too. */
static uint32_t count_drops(struct stream *stream, const struct arrival *arrival)
{
    bool missing = !arrival->whole || arrival->id != stream->last_id + 1;
    stream->last_id = arrival->id;
    uint32_t figures[SK_MEMINFO_VARS];
    if (missing &&
        getsockopt(stream->socket, SOL_SOCKET, SO_MEMINFO, figures, &(socklen_t){sizeof figures}) ==
            0 &&
        figures[SK_MEMINFO_DROPS] != stream->socket_drops) {
        stream->socket_drops = figures[SK_MEMINFO_DROPS];
        stream->backlog_until_ns = arrival->time_ns + BACKLOG_NS;
    }
    stream->overruns += missing && arrival->time_ns < stream->backlog_until_ns;
    return stream->overruns;
}

static void post(struct stream *stream, ArvBuffer *buffer, int64_t now_ns)
{
    int index = (int)((ArvBuffer *const *)arv_buffer_get_user_data(buffer) - stream->buffers);
    bool led = arv_buffer_get_system_timestamp(buffer) != 0;
    bool no_room = stream->posted - stream->returned >= (uint64_t)stream->buffer_count - KEPT_BACK;
    counter_add(&stream->intake.heard, 1);
    if (!led || no_room) { /* the gap in the numbers will show it */
        stream->overruns += led;
        lend(stream, index);
        return;
    }
    struct arrival *arrival = &stream->ring[stream->posted % MOST_BUFFERS];
    *arrival = (struct arrival){index, .id = arv_buffer_get_frame_id(buffer), .time_ns = now_ns};
    arrival->whole = is_whole(stream, buffer, arrival);
    arrival->drops = count_drops(stream, arrival);
    counter_add(&stream->posted, 1);
    event_signal(&stream->news);
}

/* This thread lies on the latency path too. New boxes replace the reader, whose successor shows
 * itself only once it joins this connection. */
static void match_readers_priority(struct stream *stream)
{
    struct sched_param parameters;
    pid_t reader = stream->reader;
    if (stream->prioritised || !reader || sched_getparam(reader, &parameters) != 0)
        return;
    if (parameters.sched_priority > 0)
        pthread_setschedparam(pthread_self(), SCHED_FIFO, &parameters);
    stream->prioritised = true;
}

static void on_buffer(ArvStream *source, void *context)
{
    int64_t now_ns = clock_now_ns();
    struct stream *stream = context;
    pthread_mutex_lock(&stream->lock);
    ArvBuffer *buffer = stream->stream ? arv_stream_try_pop_buffer(source) : NULL;
    if (buffer) {
        for (uint64_t taken = stream->taken; stream->returned < taken; stream->returned++)
            lend(stream, stream->ring[stream->returned % MOST_BUFFERS].buffer);
        post(stream, buffer, now_ns);
        g_object_unref(buffer);
        match_readers_priority(stream);
    }
    pthread_mutex_unlock(&stream->lock);
}

static bool is_bound_to(int fd, struct in_addr host, int port)
{
    struct sockaddr_in address = {0};
    int type = 0;
    return getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0 &&
           address.sin_family == AF_INET && address.sin_addr.s_addr == host.s_addr &&
           ntohs(address.sin_port) == port &&
           getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0 &&
           type == SOCK_DGRAM;
}

/* Aravis does not show its socket, whose count of drops alone tells our losses from the wire's. */
static int find_socket(struct in_addr host, int port)
{
    int found = -1;
    DIR *folder = opendir("/proc/self/fd");
    for (struct dirent *entry; folder && found < 0 && (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        found = is_bound_to(fd, host, port) ? fd : -1;
    }
    if (folder)
        closedir(folder);
    return found;
}

/* Those of an earlier connection that the ingest thread may still be reading follow later. */
static void lend_free_buffers(struct stream *stream)
{
    bool posted[MOST_BUFFERS] = {false};
    for (uint64_t i = stream->returned; i < stream->posted; i++)
        posted[stream->ring[i % MOST_BUFFERS].buffer] = true;
    for (int i = 0; i < stream->buffer_count; i++) {
        stream->stains[i] = (struct gaps_stain){0, stream->room};
        if (!posted[i])
            lend(stream, i);
    }
}

/* The packet socket, which root gets by default, holds packets back for milliseconds; a request to
 * resend holds back every later frame; and the default socket buffer is less than a frame.
 * A leader may come long before its pixels, so only the next frame ends an incomplete one. */
static int stream_attach(struct intake *intake, const struct channel *channel, GError **error)
{
    struct stream *stream = (struct stream *)intake;
    arv_camera_gv_set_stream_options(channel->camera, ARV_GV_STREAM_OPTION_PACKET_SOCKET_DISABLED);
    arv_camera_gv_set_packet_size_adjustment(channel->camera, ARV_GV_PACKET_SIZE_ADJUSTMENT_NEVER);
    ArvStream *source = arv_camera_create_stream(channel->camera, NULL, NULL, error);
    if (!source)
        return 0;
    int port = arv_gv_stream_get_port(ARV_GV_STREAM(source));
    int socket = find_socket(channel->host, port);
    struct sockaddr_in any_port = {AF_INET, .sin_addr = channel->sender};
    if (connect(socket, (struct sockaddr *)&any_port, sizeof any_port) != 0) {
        g_set_error(error, ARV_DEVICE_ERROR, ARV_DEVICE_ERROR_UNKNOWN,
                    "cannot keep other senders out: %s", strerror(errno));
        g_object_unref(source);
        return 0;
    }
    udp_enlarge_receive_buffer(socket);
    intake->buffer_bytes = udp_receive_buffer(socket);
    g_object_set(source, "packet-resend", ARV_GV_STREAM_PACKET_RESEND_NEVER, "frame-retention",
                 G_MAXUINT, "emit-signals", TRUE, NULL);
    g_signal_connect(source, "new-buffer", G_CALLBACK(on_buffer), stream);

    pthread_mutex_lock(&stream->lock);
    stream->stream = source;
    stream->socket = socket;
    stream->socket_drops = 0;
    stream->prioritised = false;
    gaps_restart(&stream->gaps, channel->packet_size);
    lend_free_buffers(stream);
    pthread_mutex_unlock(&stream->lock);
    return port;
}

static void stream_detach(struct intake *intake)
{
    struct stream *stream = (struct stream *)intake;
    pthread_mutex_lock(&stream->lock);
    ArvStream *source = stream->stream;
    stream->stream = NULL;
    pthread_mutex_unlock(&stream->lock);
    if (!source)
        return;
    g_object_set(source, "emit-signals", FALSE, NULL);
    g_object_unref(source);
}

static void stream_restart(struct intake *intake)
{
    struct stream *stream = (struct stream *)intake;
    stream->taken = stream->posted;
    stream->sequence = (struct gvsp_sequence){0};
    stream->reader = gettid();
}

static bool await_arrival(struct stream *stream, bool spin, int64_t deadline_ns)
{
    for (uint32_t seen; seen = event_read(&stream->news), stream->posted == stream->taken;) {
        if (clock_now_ns() >= deadline_ns)
            return false;
        if (spin)
            event_spin();
        else
            event_wait(&stream->news, seen, deadline_ns);
    }
    return true;
}

static struct receipt stream_read(struct intake *intake, struct aortc_frame *frame,
                                  int64_t timeout_ns)
{
    struct stream *stream = (struct stream *)intake;
    if (!await_arrival(stream, frame->spin, clock_now_ns() + timeout_ns))
        return (struct receipt){AORTC_READ_TIMEOUT, 0};
    struct arrival arrival = stream->ring[stream->taken % MOST_BUFFERS];
    bool extended = GREATER(arrival.id, stream->sequence.id) > UINT16_MAX;
    frame->number = gvsp_sequence_advance(&stream->sequence, arrival.id, extended);
    frame->format = intake->layout.format->unpacked;
    frame->time_ns = arrival.time_ns;
    struct wire_layout layout = intake->layout;
    layout.padding = arrival.padding;
    layout.big_endian = intake->big_endian;
    if (arrival.whole)
        wire_unpack(&layout, bytes_of(stream, arrival.buffer) + arrival.start, 0, layout.height,
                    frame->pixels);
    counter_add(&stream->taken, 1);
    return (struct receipt){arrival.whole ? AORTC_READ_FRAME : AORTC_READ_DAMAGED, arrival.drops};
}

const struct receiver receiver_aravis = {
    .create = stream_create,
    .destroy = stream_destroy,
    .attach = stream_attach,
    .detach = stream_detach,
    .restart = stream_restart,
    .read = stream_read,
};
