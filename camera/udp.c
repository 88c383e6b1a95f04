/* The `udp` camera receives datagrams; camera/assembly.c makes frames of them. */
#include "camera/camera.h"

#include "base/common.h"
#include "base/memory.h"
#include "base/plugin.h"
#include "base/udp.h"
#include "camera/assembly.h"
#include "camera/inbox.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct udp_camera {
    struct assembly assembly;
    struct inbox inbox;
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

static enum aortc_read_result take(void *assembly, struct aortc_frame *frame,
                                   const struct inbox_datagram *datagram)
{
    return assembly_take(assembly, frame, datagram->bytes, datagram->size, datagram->arrival_ns);
}

static enum aortc_read_result udp_read(void *device, struct aortc_frame *frame, int64_t timeout_ns)
{
    struct udp_camera *camera = device;
    return inbox_read(&camera->inbox, take, &camera->assembly, frame, timeout_ns);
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
