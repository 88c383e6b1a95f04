/* The `udp` camera receives datagrams; camera/assembly.c makes frames of them. */
#include "camera/camera.h"

#include "base/core/common.h"
#include "base/core/counter.h"
#include "base/os/memory.h"
#include "base/os/plugin.h"
#include "base/os/udp.h"
#include "camera/assembly.h"
#include "camera/inbox.h"
#include "camera/senders.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PROBLEM_NS (10 * NS_PER_S) /* for which the status tells of another sender */

struct udp_camera {
    struct assembly assembly;
    struct inbox inbox;
    struct senders senders;
    _Atomic uint64_t ignored, changes; /* datagrams of other senders; changes of sender */
    _Atomic int64_t ignored_ns;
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
    close(camera->inbox.socket);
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
    inbox_attach(&camera->inbox, fd);
    return camera;
}

/* A new sender is a camera that was lost and is back, on which no loop stays closed. */
static enum aortc_read_result take(void *device, struct aortc_frame *frame,
                                   const struct inbox_datagram *datagram)
{
    struct udp_camera *camera = device;
    struct assembly *assembly = &camera->assembly;
    enum assembly_fit fit = assembly_fit(assembly, datagram->bytes, datagram->size);
    enum sender_verdict verdict =
        fit == ASSEMBLY_UNSOUND ? SENDER_FOLLOWED
                                : senders_judge(&camera->senders, sender_at(datagram->sender),
                                                fit == ASSEMBLY_CONTINUES, datagram->arrival_ns);
    if (verdict == SENDER_IGNORED) {
        camera->ignored_ns = datagram->arrival_ns;
        counter_add(&camera->ignored, 1);
        return AORTC_READ_TIMEOUT;
    }
    if (verdict == SENDER_CHANGED) {
        camera->ignored_ns = 0; /* it may have been this one that was ignored */
        counter_add(&camera->changes, 1);
        assembly_restart(assembly);
        return AORTC_READ_LOST;
    }
    return assembly_take(assembly, frame, datagram->bytes, datagram->size, datagram->arrival_ns);
}

static enum aortc_read_result udp_read(void *device, struct aortc_frame *frame, int64_t timeout_ns)
{
    struct udp_camera *camera = device;
    return inbox_read(&camera->inbox, take, camera, frame, timeout_ns);
}

static size_t udp_report(void *device, struct aortc_reading *readings, size_t room)
{
    struct udp_camera *camera = device;
    struct assembly *assembly = &camera->assembly;
    const struct aortc_reading all[] = {
        {"datagrams_used", assembly->counts[ASSEMBLY_USED]},
        {"ignored_wrong_size", assembly->counts[ASSEMBLY_WRONG_SIZE]},
        {"wrong_size_bytes", assembly->offered_bytes},
        {"ignored_foreign", assembly->counts[ASSEMBLY_FOREIGN]},
        {"ignored_malformed", assembly->counts[ASSEMBLY_MALFORMED]},
        {"ignored_late", assembly->counts[ASSEMBLY_LATE]},
        {"receive_buffer_bytes", udp_receive_buffer(camera->inbox.socket)},
        {"ignored_other_sender", camera->ignored},
        {"reconnections", camera->changes},
    };
    size_t count = LESSER(room, COUNT_OF(all));
    memcpy(readings, all, count * sizeof *all);
    return count;
}

static size_t udp_explain(void *device, struct aortc_note *notes, size_t room)
{
    int64_t ignored_ns = ((struct udp_camera *)device)->ignored_ns;
    if (!room || !ignored_ns || clock_now_ns() - ignored_ns > PROBLEM_NS)
        return 0;
    notes->name = "problem";
    snprintf(notes->text, sizeof notes->text,
             "two programs send frames to this port, and the later one is ignored; stop one");
    return 1;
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
    .explain = udp_explain,
};
