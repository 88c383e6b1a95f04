/* The audit of the way from the wire to each camera on the network. */
#include "rtc/check/audit/parts.h"

#include "base/core/common.h"
#include "base/os/udp.h"

#include <linux/capability.h>
#include <net/if.h>
#include <netdb.h>
#include <string.h>

#define FRAMES_BUFFERED 4
#define JUMBO_MTU 9000

/* The sender chooses the format, so this is the largest. */
static long long frame_bytes(const struct audit_stream *stream)
{
    return (long long)stream->width * stream->height * PIXEL_MAX_BYTES;
}

/* Each camera has a socket of its own, so the largest frame decides. */
static void check_buffer(struct audit *audit)
{
    const struct audit_streams *streams = &audit->subject->streams;
    long long bytes = 0;
    for (int i = 0; i < streams->count; i++)
        bytes = GREATER(bytes, frame_bytes(&streams->each[i]));
    long long wanted = LESSER(FRAMES_BUFFERED * bytes, UDP_RECEIVE_BUFFER_BYTES);
    long long allowed = audit_number(audit_read(audit, "/proc/sys/net/core/rmem_max").text, wanted);
    if (allowed >= wanted || audit_capable(audit, CAP_NET_ADMIN))
        return;
    audit_report(
        audit, "buffers",
        audit_format("a socket may hold %lld bytes and a frame has up to %lld, so a short stall "
                     "loses frames",
                     allowed, bytes)
            .text,
        audit_format("sudo sysctl -w net.core.rmem_max=%d", UDP_RECEIVE_BUFFER_BYTES).text);
}

/* An address in its one spelling, without an IPv6 scope; empty for any other family. */
static struct audit_text spell_address(const struct sockaddr *address)
{
    struct audit_text spelt = {""};
    if (address && (address->sa_family == AF_INET || address->sa_family == AF_INET6))
        getnameinfo(address,
                    address->sa_family == AF_INET ? sizeof(struct sockaddr_in)
                                                  : sizeof(struct sockaddr_in6),
                    spelt.text, sizeof spelt.text, NULL, 0, NI_NUMERICHOST);
    spelt.text[strcspn(spelt.text, "%")] = '\0';
    return spelt;
}

/* Empty for a name, since looking that up could send a packet. */
static struct audit_text spell_host(const char *listen)
{
    struct audit_text host = audit_format("%s", listen + (*listen == '['));
    host.text[strcspn(host.text, *listen == '[' ? "%]" : ":")] = '\0';
    struct addrinfo *found;
    if (getaddrinfo(host.text, NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found) != 0)
        return (struct audit_text){""};
    host = spell_address(found->ai_addr);
    freeaddrinfo(found);
    return host;
}

struct route {
    char interface[IF_NAMESIZE];
    long long mtu; /* 0 if it is not known */
    long long frame_bytes;
};

/* On "any address" the camera's interface is unknown; the connected one with the largest MTU is
 * the best case. */
static struct route find_route(const struct audit *audit, const struct audit_stream *stream)
{
    struct audit_text host = spell_host(stream->listen);
    bool any = !strcmp(host.text, "0.0.0.0") || !strcmp(host.text, "::");
    struct route route = {.frame_bytes = frame_bytes(stream)};
    for (const struct ifaddrs *each = audit->subject->interfaces; each; each = each->ifa_next) {
        struct audit_text address = spell_address(each->ifa_addr);
        bool listens = any ? each->ifa_flags & IFF_RUNNING : !strcmp(address.text, host.text);
        if (!*address.text || !listens || each->ifa_flags & IFF_LOOPBACK)
            continue;
        int length = (int)strcspn(each->ifa_name, ":"); /* eth0:1 is a further address of eth0 */
        long long mtu = audit_number(
            audit_read(audit, "/sys/class/net/%.*s/mtu", length, each->ifa_name).text, 0);
        if (mtu > route.mtu) {
            route.mtu = mtu;
            snprintf(route.interface, sizeof route.interface, "%.*s",
                     LESSER(length, IF_NAMESIZE - 1), each->ifa_name);
        }
    }
    return route;
}

static void check_mtu(struct audit *audit, const struct route *route)
{
    if (route->mtu && route->mtu < LESSER(JUMBO_MTU, route->frame_bytes))
        audit_report(
            audit, "mtu",
            audit_format("%s has an MTU of %lld, so the largest frame takes about %lld packets",
                         route->interface, route->mtu, DIVIDE_UP(route->frame_bytes, route->mtu))
                .text,
            audit_format("`sudo ip link set %s mtu %d`, and the same on the sender and any switch",
                         route->interface, JUMBO_MTU)
                .text);
}

/* Cameras that share an interface make one finding. */
void audit_network(struct audit *audit)
{
    const struct audit_streams *streams = &audit->subject->streams;
    struct route routes[MAX_CAMERAS];
    int count = 0;
    for (int i = 0; i < streams->count; i++) {
        struct route *same = routes;
        routes[count] = find_route(audit, &streams->each[i]);
        while (strcmp(same->interface, routes[count].interface) != 0)
            same++;
        same->frame_bytes = GREATER(same->frame_bytes, routes[count].frame_bytes);
        count += same == &routes[count];
    }
    check_buffer(audit);
    for (int i = 0; i < count; i++)
        check_mtu(audit, &routes[i]);
}
