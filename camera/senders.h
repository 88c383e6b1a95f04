/* Chooses whose datagrams the `udp` camera takes. It knows no socket and no clock.
 * docs/reference/cameras.md has the rules. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

struct sender {
    sa_family_t family; /* 0 for nobody */
    in_port_t port;
    struct in6_addr host; /* or an IPv4 address in its first bytes */
};

/* Starts as zeros. */
struct senders {
    struct sender current;
    struct sender former;         /* whose stream the current one carried on */
    struct sender rival;          /* the last to be ignored */
    int64_t current_ns, rival_ns; /* when each was last heard */
};

enum sender_verdict {
    SENDER_FOLLOWED,
    SENDER_IGNORED,
    SENDER_CHANGED, /* it is followed from now on, but its frames may be another camera's */
};

struct sender sender_at(const struct sockaddr_storage *address);

/* For a sound datagram. `continues` is whether it is what the stream in use needs next. */
enum sender_verdict senders_judge(struct senders *senders, struct sender from, bool continues,
                                  int64_t arrival_ns);
