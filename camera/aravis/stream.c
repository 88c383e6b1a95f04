/* `receiver = aravis`: Aravis's own thread puts GigE Vision's packets together in our buffers. */
#include "camera/aravis/transports.h"

#include "base/core/counter.h"
#include "base/os/clock.h"
#include "base/os/udp.h"
#include "camera/chunks.h"
#include "camera/gaps.h"

#include <dirent.h>
#include <errno.h>
#include <linux/sock_diag.h>
#include <pthread.h>
#include <string.h>

#define KEPT_BACK 3 /* Aravis needs a buffer to call us at all, and has up to two frames open */
#define LARGEST_PACKET (64 << 10)
#define BACKLOG_NS NS_PER_S /* in which a full socket is read to its end */

struct stream {
    struct arrivals arrivals;
    ArvBuffer *buffers[ARRIVALS_MOST_BUFFERS];

    pthread_mutex_t lock; /* between Aravis's thread and the connection thread, for all below */
    ArvStream *stream;
    int socket; /* Aravis's, or -1 */
    struct gaps gaps;
    struct gaps_stain stains[ARRIVALS_MOST_BUFFERS];
    struct gvsp_sequence sequence;
    uint64_t last_id;
    uint32_t socket_drops, overruns;
    int64_t backlog_until_ns;
};

/* A buffer keeps its last frame's description until a leader comes, and a stray packet can make
 * Aravis hand one back untouched, still marked a success. Only a leader sets the timestamp. */
static void queue(struct arrivals *arrivals, int index)
{
    struct stream *stream = (struct stream *)arrivals;
    gaps_wipe(&stream->gaps, arrivals_bytes(arrivals, index), stream->stains[index]);
    stream->stains[index] = (struct gaps_stain){0, arrivals->spec.room};
    arv_buffer_set_system_timestamp(stream->buffers[index], 0);
    arv_stream_push_buffer(stream->stream, g_object_ref(stream->buffers[index]));
}

static void stream_destroy(struct intake *intake)
{
    struct stream *stream = (struct stream *)intake;
    for (int i = 0; i < stream->arrivals.count; i++)
        g_object_unref(stream->buffers[i]);
    gaps_destroy(&stream->gaps);
    arrivals_destroy(intake);
}

/* There is room for packets that are only half full. */
static struct intake *stream_create(const struct connection *connection, size_t frame_room)
{
    (void)connection;
    struct arrivals_spec spec = {2 * frame_room + LARGEST_PACKET, KEPT_BACK, false, queue};
    struct arrivals *arrivals = arrivals_create(sizeof(struct stream), spec);
    if (!arrivals)
        return NULL;
    struct stream *stream = (struct stream *)arrivals;
    pthread_mutex_init(&stream->lock, NULL);
    for (int i = 0; i < arrivals->count; i++)
        stream->buffers[i] = arv_buffer_new_full(arrivals->spec.room, arrivals_bytes(arrivals, i),
                                                 &stream->buffers[i], NULL);
    if (gaps_create(&stream->gaps, arrivals->spec.room))
        return &arrivals->intake;
    stream_destroy(&arrivals->intake);
    return NULL;
}

bool stream_read_leader(ArvBuffer *buffer, struct wire_layout *layout)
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
    struct wire_layout *layout = &arrival->layout;
    bool ours =
        stream_read_leader(buffer, layout) && wire_bytes(layout) <= stream->arrivals.spec.room;
    uint8_t *bytes = arrivals_bytes(&stream->arrivals, arrival->buffer);
    size_t size = 0;
    arv_buffer_get_data(buffer, &size);
    bool whole = ours && gaps_close(&stream->gaps, bytes, size, wire_bytes(layout),
                                    &stream->stains[arrival->buffer]);
    if (ours && arv_buffer_get_payload_type(buffer) == ARV_BUFFER_PAYLOAD_TYPE_CHUNK_DATA) {
        struct image_chunk image = chunks_find_image(layout, bytes, whole ? size : 0);
        arrival->start = image.start;
        ours = image.length || (!whole && size >= wire_bytes(layout));
    }
    counter_add(&stream->arrivals.intake.wrong_layout, !ours);
    return whole && ours;
}

/* The socket is asked only where something is missing, which keeps the call off a sound frame.
 * Its count includes gaps that still wait in its queue, so it answers for those that follow too. */
static uint32_t count_drops(struct stream *stream, const struct arrival *arrival, uint64_t id)
{
    bool missing = !arrival->whole || id != stream->last_id + 1;
    stream->last_id = id;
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
    struct arrivals *arrivals = &stream->arrivals;
    int index = (int)((ArvBuffer *const *)arv_buffer_get_user_data(buffer) - stream->buffers);
    counter_add(&arrivals->intake.heard, 1);
    if (arv_buffer_get_system_timestamp(buffer) == 0) { /* the gap in the numbers will show it */
        queue(arrivals, index);
        return;
    }
    uint64_t id = arv_buffer_get_frame_id(buffer);
    bool extended = GREATER(id, stream->sequence.id) > UINT16_MAX;
    struct arrival arrival = {index,
                              .number = gvsp_sequence_advance(&stream->sequence, id, extended),
                              .layout = arrivals->intake.layout, .time_ns = now_ns};
    arrival.whole = is_whole(stream, buffer, &arrival);
    arrival.drops = count_drops(stream, &arrival, id);
    stream->overruns += !arrivals_offer(arrivals, &arrival);
}

static void on_buffer(ArvStream *source, void *context)
{
    int64_t now_ns = clock_now_ns();
    struct stream *stream = context;
    pthread_mutex_lock(&stream->lock);
    ArvBuffer *buffer = stream->stream ? arv_stream_try_pop_buffer(source) : NULL;
    if (buffer) {
        post(stream, buffer, now_ns);
        g_object_unref(buffer);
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

/* The packet socket, which root gets by default, holds packets back for milliseconds; a request to
 * resend holds back every later frame; and the default socket buffer is less than a frame.
 * A leader may come long before its pixels, so only the next frame ends an incomplete one. */
static void stream_attach(struct intake *intake, struct connection *connection, GError **error)
{
    struct stream *stream = (struct stream *)intake;
    arv_camera_gv_set_stream_options(connection->camera,
                                     ARV_GV_STREAM_OPTION_PACKET_SOCKET_DISABLED);
    arv_camera_gv_set_packet_size_adjustment(connection->camera,
                                             ARV_GV_PACKET_SIZE_ADJUSTMENT_NEVER);
    ArvStream *source = arv_camera_create_stream(connection->camera, NULL, NULL, error);
    if (!source)
        return;
    int port = arv_gv_stream_get_port(ARV_GV_STREAM(source));
    int socket = find_socket(gige_host(connection), port);
    struct sockaddr_in any_port = {AF_INET, .sin_addr = gige_sender(connection)};
    if (connect(socket, (struct sockaddr *)&any_port, sizeof any_port) != 0) {
        g_set_error(error, ARV_DEVICE_ERROR, ARV_DEVICE_ERROR_UNKNOWN,
                    "cannot keep other senders out: %s", strerror(errno));
        g_object_unref(source);
        return;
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
    stream->sequence = (struct gvsp_sequence){0};
    gaps_restart(&stream->gaps, (size_t)connection->accepted.numbers[GENICAM_PACKET_SIZE]);
    for (int i = 0; i < stream->arrivals.count; i++)
        stream->stains[i] = (struct gaps_stain){0, stream->arrivals.spec.room};
    arrivals_begin(&stream->arrivals);
    pthread_mutex_unlock(&stream->lock);
    connection->accepted.port = port;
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

const struct receiver receiver_aravis = {
    .create = stream_create,
    .destroy = stream_destroy,
    .attach = stream_attach,
    .detach = stream_detach,
    .restart = arrivals_restart,
    .read = arrivals_read,
};
