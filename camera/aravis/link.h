/* The network between this host and a camera. */
#pragma once

#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>

#define LINK_ETHERNET_BYTES 38 /* around each packet: preamble, header, checksum and gap */

struct link {
    struct in_addr host, camera;
    char interface[IF_NAMESIZE];
    int mtu;     /* 0 if unknown, like the speed */
    double mbps; /* of this host's interface */
};

/* This host's address on the way to a camera. It sends nothing. False, with errno, if none. */
bool link_route(struct in_addr camera, struct in_addr *host);

struct link link_survey(struct in_addr host, struct in_addr camera);

/* What one frame takes on an Ethernet wire, with every header and gap. */
double link_frame_bits(size_t payload_bytes, int packet_size);
