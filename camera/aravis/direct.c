/* `receiver = direct`: the ingest thread reads the stream's socket itself. */
#include "camera/aravis/transports.h"

#include "base/core/counter.h"
#include "base/os/clock.h"
#include "base/os/memory.h"
#include "base/os/udp.h"
#include "camera/aravis/registers.h"
#include "camera/inbox.h"

#include <unistd.h>

/* The camera's own port is not known beforehand. The one that has just sent a whole frame is
 * taken for it. */
#define PORT_TRUSTED_NS NS_PER_S

struct direct {
    struct intake intake;
    int port;
    _Atomic in_addr_t sender;
    _Atomic int packet_size;

    struct gvsp gvsp;
    in_port_t sender_port;
    int64_t trusted_until_ns;
    uint32_t drops;
    struct inbox inbox;
};

static void direct_destroy(struct intake *intake)
{
    struct direct *direct = (struct direct *)intake;
    if (direct->inbox.socket >= 0)
        close(direct->inbox.socket);
    gvsp_destroy(&direct->gvsp);
    free(direct);
}

/* On every interface, since a camera that is found by name may return on another. */
static bool open_socket(struct direct *direct)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    inbox_attach(&direct->inbox, fd);
    struct sockaddr_in address = {.sin_family = AF_INET};
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0)
        return false;
    udp_enlarge_receive_buffer(fd);
    direct->intake.buffer_bytes = udp_receive_buffer(fd);
    direct->port = ntohs(address.sin_port);
    return true;
}

static struct intake *direct_create(const struct connection *connection, size_t room)
{
    struct direct *direct = memory_zeroed(1, sizeof *direct);
    if (!direct)
        return NULL;
    if (open_socket(direct) && gvsp_create(&direct->gvsp, connection->accepted.layout, room))
        return &direct->intake;
    direct_destroy(&direct->intake);
    return NULL;
}

/* Writing the port opens the channel, so it comes last. */
static void direct_attach(struct intake *intake, struct connection *connection, GError **error)
{
    struct direct *direct = (struct direct *)intake;
    direct->sender = gige_sender(connection).s_addr;
    direct->packet_size = (int)connection->accepted.numbers[GENICAM_PACKET_SIZE];
    ArvDevice *device = arv_camera_get_device(connection->camera);
    bool opened = arv_device_write_register(device, REGISTER_STREAM_ADDRESS,
                                            ntohl(gige_host(connection).s_addr), error) &&
                  arv_device_write_register(device, REGISTER_STREAM_PORT, direct->port, error);
    connection->accepted.port = opened ? direct->port : 0;
}

static void direct_restart(struct intake *intake)
{
    struct direct *direct = (struct direct *)intake;
    inbox_empty(&direct->inbox);
    gvsp_restart(&direct->gvsp, direct->packet_size);
    direct->trusted_until_ns = 0;
}

static enum aortc_read_result take(void *context, struct aortc_frame *frame,
                                   const struct inbox_datagram *datagram)
{
    struct direct *direct = context;
    struct gvsp *gvsp = &direct->gvsp;
    const struct sockaddr_in *sender = (const struct sockaddr_in *)datagram->sender;
    if (sender->sin_addr.s_addr != direct->sender ||
        (sender->sin_port != direct->sender_port &&
         datagram->arrival_ns < direct->trusted_until_ns)) {
        counter_add(&gvsp->counts[GVSP_FOREIGN], 1);
        return AORTC_READ_TIMEOUT;
    }
    direct->drops = datagram->drops;
    enum aortc_read_result result =
        gvsp_take(gvsp, frame, datagram->bytes, datagram->size, datagram->arrival_ns);
    if (result == AORTC_READ_FRAME) {
        direct->sender_port = sender->sin_port;
        direct->trusted_until_ns = datagram->arrival_ns + PORT_TRUSTED_NS;
    }
    counter_add(&direct->intake.heard, 1);
    atomic_store_explicit(&direct->intake.wrong_layout, gvsp->counts[GVSP_WRONG_LAYOUT],
                          memory_order_relaxed);
    return result;
}

static struct receipt direct_read(struct intake *intake, struct aortc_frame *frame,
                                  struct aortc_loan *loan, int64_t timeout_ns)
{
    (void)loan;
    struct direct *direct = (struct direct *)intake;
    direct->gvsp.layout.big_endian = intake->big_endian;
    enum aortc_read_result result = inbox_read(&direct->inbox, take, direct, frame, timeout_ns);
    return (struct receipt){result, direct->drops};
}

static size_t direct_report(struct intake *intake, struct aortc_reading *readings)
{
    const _Atomic uint64_t *counts = ((struct direct *)intake)->gvsp.counts;
    readings[0] = (struct aortc_reading){"packets_used", counts[GVSP_USED]};
    readings[1] = (struct aortc_reading){"ignored_foreign", counts[GVSP_FOREIGN]};
    readings[2] = (struct aortc_reading){"ignored_malformed", counts[GVSP_MALFORMED]};
    readings[3] = (struct aortc_reading){"ignored_late", counts[GVSP_LATE]};
    return 4;
}

const struct receiver receiver_direct = {
    .create = direct_create,
    .destroy = direct_destroy,
    .attach = direct_attach,
    .restart = direct_restart,
    .read = direct_read,
    .report = direct_report,
};
