/* The `udp` camera receives datagrams; camera/assembly.c makes frames of them. */
#include "camera/camera.h"

#include "base/clock.h"
#include "base/common.h"
#include "base/memory.h"
#include "base/plugin.h"
#include "base/udp.h"
#include "camera/assembly.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BATCH 16
#define DATAGRAM_ROOM 65536 /* for the longest that UDP carries, so none is ever cut */

struct slot {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct timespec))];
    struct iovec vector;
    char bytes[DATAGRAM_ROOM];
};

struct udp_camera {
    int socket;
    struct assembly assembly;

    /* A batch outlives a read, since it may hold the start of the next frame. */
    int received, taken;
    int64_t received_ns;
    struct timespec received_unix;
    struct mmsghdr messages[BATCH];
    struct slot slots[BATCH];
};

enum { KEY_LISTEN };

static const struct aortc_key keys[] = {
    [KEY_LISTEN] = {"listen", AORTC_KEY_TEXT, .help = "Where pixels arrive, as HOST:PORT"},
};

static int udp_describe(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    struct error cause;
    if (!udp_check_address(setup->values[KEY_LISTEN].text, &cause))
        return plugin_error(error, KEY_LISTEN, "%s", cause.text);
    if (setup->width < 1 || setup->height < 1)
        return plugin_error(error, PLUGIN_NO_KEY,
                            "the udp camera cannot ask for its size; set camera.width and "
                            "camera.height");
    return 0;
}

static void udp_close(void *device)
{
    struct udp_camera *camera = device;
    close(camera->socket);
    assembly_destroy(&camera->assembly);
    free(camera);
}

static void *udp_open(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    if (udp_describe(setup, error) != 0)
        return NULL;
    struct error cause;
    int fd = udp_open_receiver(setup->values[KEY_LISTEN].text, &cause);
    if (fd < 0) {
        plugin_error(error, KEY_LISTEN, "%s", cause.text);
        return NULL;
    }
    struct udp_camera *camera = memory_zeroed(1, sizeof *camera);
    if (!camera || !assembly_create(&camera->assembly, setup->width, setup->height)) {
        plugin_error(error, PLUGIN_NO_KEY, "out of memory");
        close(fd);
        free(camera);
        return NULL;
    }
    camera->socket = fd;
    setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPNS, &(int){1},
               sizeof(int)); /* arrival_ns can do without */
    return camera;
}

/* Returns 0, also when nothing was waiting, or an errno. */
static int receive_batch(struct udp_camera *camera)
{
    for (int i = 0; i < BATCH; i++) {
        struct slot *slot = &camera->slots[i];
        slot->vector = (struct iovec){slot->bytes, sizeof slot->bytes};
        camera->messages[i].msg_hdr = (struct msghdr){
            .msg_iov = &slot->vector,
            .msg_iovlen = 1,
            .msg_control = slot->control,
            .msg_controllen = sizeof slot->control,
        };
    }
    int count = recvmmsg(camera->socket, camera->messages, BATCH, 0, NULL);
    if (count < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : errno;
    camera->received = count;
    camera->taken = 0;
    clock_gettime(CLOCK_REALTIME, &camera->received_unix);
    camera->received_ns = clock_now_ns();
    return 0;
}

/* From the kernel's stamp, so that a stall of this thread is neither mistaken for the sender's
 * silence nor left out of the latency. */
static int64_t arrival_ns(const struct udp_camera *camera, const struct msghdr *message)
{
    const struct cmsghdr *control = CMSG_FIRSTHDR(message);
    if (!control || control->cmsg_type != SCM_TIMESTAMPNS)
        return camera->received_ns;
    struct timespec stamp, now = camera->received_unix;
    memcpy(&stamp, CMSG_DATA(control), sizeof stamp);
    int64_t age_ns = (now.tv_sec - stamp.tv_sec) * NS_PER_S + (now.tv_nsec - stamp.tv_nsec);
    return camera->received_ns - GREATER(age_ns, 0);
}

static enum aortc_read_result take_batch(struct udp_camera *camera, struct aortc_frame *frame)
{
    enum aortc_read_result result = AORTC_READ_TIMEOUT;
    while (result == AORTC_READ_TIMEOUT && camera->taken < camera->received) {
        const struct mmsghdr *message = &camera->messages[camera->taken];
        result = assembly_take(&camera->assembly, frame, camera->slots[camera->taken].bytes,
                               message->msg_len, arrival_ns(camera, &message->msg_hdr));
        camera->taken += result != AORTC_READ_DAMAGED;
    }
    return result;
}

static void await_datagram(const struct udp_camera *camera, int64_t deadline_ns)
{
    int64_t left_ns = deadline_ns - clock_now_ns();
    struct timespec left = clock_timespec(GREATER(left_ns, 0));
    ppoll(&(struct pollfd){.fd = camera->socket, .events = POLLIN}, 1, &left, NULL);
}

static enum aortc_read_result udp_read(void *device, struct aortc_frame *frame, int64_t timeout_ns)
{
    struct udp_camera *camera = device;
    int64_t deadline_ns = clock_now_ns() + timeout_ns;
    enum aortc_read_result result = take_batch(camera, frame);
    while (result == AORTC_READ_TIMEOUT) {
        if (!frame->spin)
            await_datagram(camera, deadline_ns);
        if (receive_batch(camera) != 0)
            return AORTC_READ_LOST;
        result = take_batch(camera, frame);
        if (clock_now_ns() >= deadline_ns)
            break;
    }
    return result;
}

static size_t udp_report(void *device, struct aortc_reading *readings, size_t room)
{
    struct udp_camera *camera = device;
    struct assembly *assembly = &camera->assembly;
    int buffer_bytes = 0;
    getsockopt(camera->socket, SOL_SOCKET, SO_RCVBUF, &buffer_bytes, &(socklen_t){sizeof(int)});
    const struct aortc_reading all[] = {
        {"datagrams_used", assembly->counts[ASSEMBLY_USED]},
        {"ignored_wrong_size", assembly->counts[ASSEMBLY_WRONG_SIZE]},
        {"wrong_size_bytes", assembly->offered_bytes},
        {"ignored_foreign", assembly->counts[ASSEMBLY_FOREIGN]},
        {"ignored_malformed", assembly->counts[ASSEMBLY_MALFORMED]},
        {"ignored_late", assembly->counts[ASSEMBLY_LATE]},
        {"receive_buffer_bytes", buffer_bytes},
    };
    size_t count = LESSER(room, COUNT_OF(all));
    memcpy(readings, all, count * sizeof *all);
    return count;
}

const struct aortc_camera_driver camera_udp_driver = {
    .abi = AORTC_CAMERA_ABI,
    .size = sizeof camera_udp_driver,
    .name = "udp",
    .keys = keys,
    .key_count = COUNT_OF(keys),
    .describe = udp_describe,
    .open = udp_open,
    .read = udp_read,
    .report = udp_report,
    .close = udp_close,
};
