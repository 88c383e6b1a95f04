#include "bench/gige/sender.h"

#include "base/os/clock.h"
#include "base/os/memory.h"
#include "base/os/pace.h"
#include "camera/aravis/link.h"
#include "camera/gvsp.h"

#include <arv.h>
#include <errno.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { LEADER = 1, TRAILER = 2, PAYLOAD = 3, TYPE_IMAGE = 1 };

struct sender {
    const struct workload *workload;
    size_t block; /* of pixels in a packet, in bytes */
    ArvGvFakeCamera *server;
    int socket;
    uint16_t *pixels;

    struct pace pace;
    bool spin;
    struct sent *sent;
    size_t frames;
    int64_t due_ns; /* when the wire will have carried all that was sent */
    int failure;
};

static void leave_blank(ArvBuffer *buffer, void *data, guint32 exposure_us, guint32 gain,
                        ArvPixelFormat format)
{
    (void)buffer, (void)data, (void)exposure_us, (void)gain, (void)format;
}

struct sender *sender_create(const struct workload *workload, int packet_size, struct error *error)
{
    struct sender *sender = calloc(1, sizeof *sender);
    if (!sender) {
        error_no_memory(error);
        return NULL;
    }
    *sender = (struct sender){.workload = workload,
                              .block = packet_size - GVSP_IP_UDP_BYTES - GVSP_HEADER_BYTES,
                              .server = arv_gv_fake_camera_new(SENDER_ADDRESS, "BENCH"),
                              .socket = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0),
                              .pixels = memory_zeroed(workload_pixels(workload), sizeof(uint16_t))};
    g_object_set(sender->server, "gvsp-lost-ratio", 1.0, NULL);
    arv_fake_camera_set_fill_pattern(arv_gv_fake_camera_get_fake_camera(sender->server),
                                     leave_blank, NULL);
    if (arv_gv_fake_camera_is_running(sender->server) && sender->socket >= 0 && sender->pixels)
        return sender;
    sender_destroy(sender);
    error_runtime(error, "cannot start the benchmark's camera");
    return NULL;
}

void sender_destroy(struct sender *sender)
{
    if (!sender)
        return;
    g_object_unref(sender->server);
    close(sender->socket);
    free(sender->pixels);
    free(sender);
}

/* A packet arrives once all of it has crossed the wire. Returns when it was sent. */
static int64_t send_packet(struct sender *sender, size_t frame, int kind, uint32_t index,
                           const void *body, size_t size)
{
    uint32_t header[] = {htonl(frame % UINT16_MAX + 1), htonl((uint32_t)kind << 24 | index)};
    struct iovec parts[] = {{header, sizeof header}, {(void *)body, size}};
    size_t wire_bytes = size + sizeof header + GVSP_IP_UDP_BYTES + LINK_ETHERNET_BYTES;
    sender->due_ns += (int64_t)(8 * wire_bytes) * NS_PER_US / SENDER_MBPS;
    if (clock_now_ns() < sender->due_ns)
        pace_idle(sender->due_ns, sender->spin || kind != PAYLOAD);
    int64_t now_ns = clock_now_ns();
    if (writev(sender->socket, parts, COUNT_OF(parts)) < 0)
        sender->failure = errno;
    return now_ns;
}

static void send_frame(struct sender *sender, size_t frame)
{
    const struct engine_spec *spec = &sender->workload->spec.engine;
    const uint32_t leader[9] = {htonl(TYPE_IMAGE), [3] = htonl(ARV_PIXEL_FORMAT_MONO_16),
                                htonl(spec->width), htonl(spec->height)};
    const uint32_t trailer[] = {htonl(TYPE_IMAGE), htonl(spec->height)};
    workload_draw(sender->workload, frame + 1, 0, spec->height, sender->pixels);
    struct sent *sent = &sender->sent[frame];
    sender->due_ns = clock_now_ns();
    sent->first_ns = send_packet(sender, frame, LEADER, 0, leader, sizeof leader);
    size_t bytes = workload_pixels(sender->workload) * sizeof *sender->pixels;
    uint32_t index = 1;
    for (size_t at = 0; at < bytes; at += sender->block)
        sent->last_ns = send_packet(sender, frame, PAYLOAD, index++, (char *)sender->pixels + at,
                                    LESSER(sender->block, bytes - at));
    send_packet(sender, frame, TRAILER, index, trailer, sizeof trailer);
}

static void send_frames(void *argument)
{
    struct sender *sender = argument;
    for (size_t frame = 0; frame < sender->frames && !sender->failure; frame++) {
        pace_wait(&sender->pace, INT64_MAX, sender->spin);
        send_frame(sender, frame);
        pace_advance(&sender->pace, clock_now_ns());
    }
}

bool sender_play(struct sender *sender, double rate_hz, struct sent *sent, size_t frames,
                 struct thread_wish wish, struct error *error)
{
    GSocketAddress *wanted =
        arv_fake_camera_get_stream_address(arv_gv_fake_camera_get_fake_camera(sender->server));
    struct sockaddr_in address = {0};
    g_socket_address_to_native(wanted, &address, sizeof address, NULL);
    g_object_unref(wanted);
    if (connect(sender->socket, (struct sockaddr *)&address, sizeof address) != 0)
        sender->failure = errno;
    sender->pace = pace_at(rate_hz);
    sender->spin = !wish.shared;
    sender->sent = sent;
    sender->frames = frames;
    return cores_run_one(wish, send_frames, sender, error) &&
           (!sender->failure ||
            error_runtime(error, "cannot send a packet: %s", strerror(sender->failure)));
}
