/* The `udp` mirror sends each command as datagrams. docs/drivers.md has the wire format. */
#include "mirror/mirror.h"

#include "base/common.h"
#include "base/memory.h"
#include "base/plugin.h"
#include "base/udp.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define DATAGRAM_ACTUATORS 16000

struct header {
    char magic[4];
    uint16_t version, flags;
    uint64_t frame, count;
    uint32_t first, actuators;
};

_Static_assert(sizeof(struct header) == 32, "the wire format has no padding");
_Static_assert(sizeof(struct header) + DATAGRAM_ACTUATORS * sizeof(float) < 65000, "too long");

struct udp_mirror {
    int socket;
    struct udp_address destination;
    uint32_t actuators;
};

enum { KEY_ADDRESS };

static const struct aortc_key keys[] = {
    [KEY_ADDRESS] = {"address", AORTC_KEY_TEXT, .help = "Where commands go, as HOST:PORT"},
};

static int udp_describe(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    struct error cause;
    if (!udp_check_address(setup->values[KEY_ADDRESS].text, &cause))
        return plugin_error(error, KEY_ADDRESS, "%s", cause.text);
    return 0;
}

static int udp_identify(const struct aortc_mirror_setup *setup, char *name, size_t size,
                        struct aortc_error *error)
{
    struct error cause;
    if (!udp_name_address(setup->values[KEY_ADDRESS].text, name, size, &cause))
        return plugin_error(error, KEY_ADDRESS, "%s", cause.text);
    return 0;
}

static int prepare(struct udp_mirror *mirror, const struct aortc_mirror_setup *setup,
                   struct aortc_error *error)
{
    if (!mirror)
        return plugin_error(error, PLUGIN_NO_KEY, "out of memory");
    if (setup->actuators < 1)
        return plugin_error(error, PLUGIN_NO_KEY,
                            "the udp mirror cannot ask for its size; set mirror.actuators");
    struct error cause;
    mirror->actuators = setup->actuators;
    mirror->socket = udp_open_sender(setup->values[KEY_ADDRESS].text, &mirror->destination, &cause);
    return mirror->socket < 0 ? plugin_error(error, KEY_ADDRESS, "%s", cause.text) : 0;
}

static void *udp_open(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    struct udp_mirror *mirror = memory_zeroed(1, sizeof *mirror);
    if (prepare(mirror, setup, error) == 0)
        return mirror;
    free(mirror);
    return NULL;
}

static int udp_send(void *device, const struct aortc_command *command)
{
    struct udp_mirror *mirror = device;
    struct header header = {"AODM", 1, 0, command->frame, command->count, 0, mirror->actuators};
    for (; header.first < header.actuators; header.first += DATAGRAM_ACTUATORS) {
        size_t count = LESSER(header.actuators - header.first, DATAGRAM_ACTUATORS);
        struct iovec parts[] = {
            {&header, sizeof header},
            {(void *)(command->values + header.first), count * sizeof(float)},
        };
        struct msghdr message = {
            .msg_name = &mirror->destination.storage,
            .msg_namelen = mirror->destination.size,
            .msg_iov = parts,
            .msg_iovlen = COUNT_OF(parts),
        };
        if (sendmsg(mirror->socket, &message, 0) < 0)
            return errno;
    }
    return 0;
}

static void udp_close(void *device)
{
    struct udp_mirror *mirror = device;
    close(mirror->socket);
    free(mirror);
}

const struct aortc_mirror_driver mirror_udp_driver = {
    .abi = AORTC_MIRROR_ABI,
    .size = sizeof mirror_udp_driver,
    .name = "udp",
    .keys = keys,
    .key_count = COUNT_OF(keys),
    .has_default_limits = 1,
    .describe = udp_describe,
    .open = udp_open,
    .send = udp_send,
    .close = udp_close,
    .identify = udp_identify,
};
