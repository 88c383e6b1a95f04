/* UDP sockets from addresses as people write them: 127.0.0.1:50001, [::1]:50001 or rtc1:50001. */
#pragma once

#include "base/core/error.h"

#include <sys/socket.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "datagrams use the host's byte order");

#define UDP_RECEIVE_BUFFER_BYTES (32 << 20) /* what a receiver asks for */

struct udp_address {
    struct sockaddr_storage storage;
    socklen_t size;
};

/* Checks the form alone: it opens no socket and looks no name up. */
bool udp_check_address(const char *text, struct error *error);

/* The address with its name looked up, in `room`; or `text` itself if that fails. */
const char *udp_numeric_address(const char *text, char *room, size_t size);

/* The same text for every spelling of one address, such as "udp 127.0.0.1 port 50002". */
bool udp_name_address(const char *text, char *name, size_t size, struct error *error);

/* Whether one receiver would keep another from its port. False if either cannot be found. */
bool udp_addresses_clash(const char *one, const char *other);

/* Both return a socket that never blocks, or -1. A name's IPv4 address wins over its IPv6 one. */
int udp_open_receiver(const char *text, struct error *error);
int udp_open_sender(const char *text, struct udp_address *destination, struct error *error);

/* The MTU of the route there, or 0 while there is none. It sends nothing. */
int udp_route_mtu(const struct udp_address *destination);

/* For a receiver's socket that was opened elsewhere. */
void udp_enlarge_receive_buffer(int fd);

/* Its size in bytes, with the kernel's overhead. */
int udp_receive_buffer(int fd);
