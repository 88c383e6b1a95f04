/* The `udp` mirror sends commands as datagrams. docs/reference/mirrors.md has the wire format. */
#include "mirror/mirror.h"

#include "base/core/common.h"
#include "base/os/memory.h"
#include "base/os/plugin.h"
#include "base/os/udp.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define DATAGRAM_ACTUATORS 16000
#define LEAST_MTU 576
#define USUAL_MTU 1500
#define IPV4_OVERHEAD 28 /* with UDP's header */
#define IPV6_OVERHEAD 48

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
    uint32_t actuators, share; /* in all, and in one datagram */
};

enum { KEY_ADDRESS = MIRROR_UDP_ADDRESS, KEY_MTU };

static const struct aortc_key keys[] = {
    [KEY_ADDRESS] = {"address", AORTC_KEY_TEXT, .help = "Where commands go, as HOST:PORT"},
    [KEY_MTU] = {"mtu", AORTC_KEY_INTEGER, 0, "0", 0, 65535, "bytes",
                 "The largest packet on the way there, with its headers; 0 asks the route"},
};

static int udp_describe(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    struct error cause;
    if (!udp_check_address(setup->values[KEY_ADDRESS].text, &cause))
        return plugin_error(error, KEY_ADDRESS, "%s", cause.text);
    double mtu = setup->values[KEY_MTU].number;
    if (mtu > 0 && mtu < LEAST_MTU)
        return plugin_error(error, KEY_MTU, "must be at least %d, or 0 to ask the route",
                            LEAST_MTU);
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

/* The far end may be a bare FPGA, which cannot put IP fragments together. */
static uint32_t actuators_that_fit(const struct udp_address *destination, int mtu)
{
    if (mtu == 0)
        mtu = udp_route_mtu(destination);
    size_t overhead = destination->storage.ss_family == AF_INET6 ? IPV6_OVERHEAD : IPV4_OVERHEAD;
    size_t room = (mtu ? GREATER(mtu, LEAST_MTU) : USUAL_MTU) - overhead - sizeof(struct header);
    return LESSER(room / sizeof(float), DATAGRAM_ACTUATORS);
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
    if (mirror->socket < 0)
        return plugin_error(error, KEY_ADDRESS, "%s", cause.text);
    mirror->share = actuators_that_fit(&mirror->destination, (int)setup->values[KEY_MTU].number);
    return 0;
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
    struct header header = {{'A', 'O', 'D', 'M'}, 1, 0, command->frame, command->count, 0,
                            mirror->actuators};
    for (; header.first < header.actuators; header.first += mirror->share) {
        size_t count = LESSER(header.actuators - header.first, mirror->share);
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
    .may_lose_commands = 1,
};
