#include "bench/outside/link.h"

#include "base/os/memory.h"
#include "base/os/udp.h"
#include "bench/temporary.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define RING_FRAMES 8
#define PAYLOAD_BYTES 8640 /* a jumbo packet holds it */
#define RECEIVED_BYTES (CACHE_LINE + MAX_ACTUATORS * sizeof(float))

enum { FRAMES, COMMANDS }; /* the rings */

/* As the manual gives them. */
struct pixel_header {
    char magic[4];
    uint16_t version, format;
    uint64_t frame;
    uint32_t offset, frame_bytes;
};

struct command_header {
    char magic[4];
    uint16_t version, flags;
    uint64_t frame, count;
    uint32_t first, actuators;
};

static size_t row_bytes(const struct link *link)
{
    return link->workload->raw_width * sizeof(uint16_t);
}

/* On loopback, at a port of the kernel's choice. Returns the socket, or -1. */
static int bind_anywhere(struct sockaddr_in *address)
{
    *address = (struct sockaddr_in){AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || (bind(fd, (void *)address, sizeof *address) == 0 &&
                   getsockname(fd, (void *)address, &(socklen_t){sizeof *address}) == 0))
        return fd;
    close(fd);
    return -1;
}

static bool open_sockets(struct link *link, struct error *error)
{
    struct sockaddr_in camera, mirror, own;
    link->mirror_socket = bind_anywhere(&mirror);
    link->camera_socket = bind_anywhere(&own);
    int trial = bind_anywhere(&camera); /* finds a free port for the service */
    if (trial < 0 || close(trial) != 0 || link->mirror_socket < 0 || link->camera_socket < 0 ||
        connect(link->camera_socket, (void *)&camera, sizeof camera) != 0)
        return error_runtime(error, "cannot open a socket on loopback: %m");
    udp_enlarge_receive_buffer(link->mirror_socket);
    snprintf(link->camera_keys, sizeof link->camera_keys, "listen = 127.0.0.1:%d",
             ntohs(camera.sin_port));
    snprintf(link->mirror_keys, sizeof link->mirror_keys, "address = 127.0.0.1:%d",
             ntohs(mirror.sin_port));
    link->pixels = memory_zeroed(link->workload->raw_height, row_bytes(link));
    return link->pixels || error_no_memory(error);
}

static bool open_ring(struct link *link, struct error *error)
{
    snprintf(link->camera_keys, sizeof link->camera_keys, "ring = %s", temporary_ring(FRAMES));
    snprintf(link->mirror_keys, sizeof link->mirror_keys, "ring = %s", temporary_ring(COMMANDS));
    struct ring_geometry size = {link->workload->raw_width, link->workload->raw_height, 0, 0};
    link->frames =
        ring_create(&(struct ring_spec){temporary_ring(FRAMES), RING_NO_GROUP,
                                        telemetry_pixels_bytes(size, PIXEL_U16), RING_FRAMES, size},
                    error);
    return link->frames;
}

bool link_open(struct link *link, enum plan_driver driver, const struct workload *workload,
               struct error *error)
{
    *link = (struct link){driver,
                          workload,
                          .camera_socket = -1,
                          .mirror_socket = -1,
                          .received = memory_zeroed(1, RECEIVED_BYTES),
                          .command = memory_zeroed(MAX_ACTUATORS, sizeof(float))};
    if (!link->received || !link->command)
        return error_no_memory(error);
    return driver == PLAN_UDP ? open_sockets(link, error) : open_ring(link, error);
}

/* The names go at once, so that a benchmark that is killed leaves no ring behind. */
bool link_attach(struct link *link, struct error *error)
{
    if (link->driver == PLAN_UDP)
        return true;
    link->commands = ring_open(temporary_ring(COMMANDS), error);
    shm_unlink(temporary_ring(FRAMES));
    shm_unlink(temporary_ring(COMMANDS));
    return link->commands;
}

void link_close(struct link *link)
{
    if (link->camera_socket >= 0)
        close(link->camera_socket);
    if (link->mirror_socket >= 0)
        close(link->mirror_socket);
    ring_close(link->frames);
    ring_close(link->commands);
    free(link->pixels);
    free(link->received);
    free(link->command);
}

void link_write(struct link *link, uint64_t number, int first_row, int end_row)
{
    if (link->frames && first_row == 0) {
        ring_report_rows(link->frames, 0);
        link->entry = ring_begin(link->frames);
        *link->entry = (struct telemetry_pixels){.frame = number, .format = PIXEL_U16};
    }
    workload_draw(link->workload, number, first_row, end_row,
                  link->frames ? (void *)link->entry->pixels : link->pixels);
}

static int64_t send_datagrams(struct link *link, uint64_t number, size_t first, size_t end)
{
    struct pixel_header header = {{'A', 'O', 'P', 'X'},
                                  1,
                                  PIXEL_U16,
                                  number,
                                  first,
                                  link->workload->raw_height * row_bytes(link)};
    int64_t sent_ns = 0;
    for (; header.offset < end; header.offset += PAYLOAD_BYTES) {
        struct iovec parts[] = {
            {&header, sizeof header},
            {(char *)link->pixels + header.offset, LESSER(end - header.offset, PAYLOAD_BYTES)}};
        sent_ns = clock_now_ns();
        /* One that fails is a missed frame. */
        sendmsg(link->camera_socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0);
    }
    return sent_ns;
}

int64_t link_send(struct link *link, uint64_t number, int first_row, int end_row)
{
    if (link->driver == PLAN_UDP)
        return send_datagrams(link, number, first_row * row_bytes(link), end_row * row_bytes(link));
    int64_t sent_ns = clock_now_ns();
    if (end_row < link->workload->raw_height)
        ring_report_rows(link->frames, end_row);
    else
        ring_commit(link->frames);
    return sent_ns;
}

static uint64_t receive_datagram(struct link *link)
{
    const struct command_header *header = (const void *)link->received;
    ssize_t bytes = recv(link->mirror_socket, link->received, RECEIVED_BYTES, MSG_DONTWAIT);
    if (bytes < (ssize_t)sizeof *header)
        return 0;
    size_t count = (bytes - sizeof *header) / sizeof(float),
           all = workload_actuators(link->workload);
    if (header->first + count > all)
        return 0;
    memcpy(link->command + header->first, header + 1, count * sizeof(float));
    return header->first + count == all ? header->frame : 0;
}

uint64_t link_receive(struct link *link)
{
    if (link->driver == PLAN_UDP)
        return receive_datagram(link);
    size_t bytes = workload_actuators(link->workload) * sizeof(float);
    if (link->next_command == ring_count(link->commands) ||
        ring_read(link->commands, link->next_command++, link->received, CACHE_LINE + bytes) !=
            RING_OK)
        return 0;
    memcpy(link->command, link->received + CACHE_LINE, bytes);
    return *(const uint64_t *)link->received;
}
