#include "base/os/udp.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._-"
#define SEND_BUFFER_BYTES (1 << 20)

struct endpoint {
    char host[256];
    const char *port;
};

static bool is_made_of(const char *text, const char *characters)
{
    return *text && text[strspn(text, characters)] == '\0';
}

static bool is_host(const char *host, bool bracketed)
{
    struct in6_addr binary;
    if (bracketed) {
        char bare[INET6_ADDRSTRLEN] = "";
        size_t length = strcspn(host, "%"); /* an interface may follow */
        return length < sizeof bare &&
               inet_pton(AF_INET6, memcpy(bare, host, length), &binary) == 1;
    }
    if (is_made_of(host, DIGITS ".")) /* getaddrinfo would read 010 as 8, and 10.1 as 10.0.0.1 */
        return inet_pton(AF_INET, host, &binary) == 1;
    return is_made_of(host, NAME_CHARACTERS);
}

static bool split(const char *text, struct endpoint *endpoint, struct error *error)
{
    const char *colon = strrchr(text, ':');
    size_t length = colon ? (size_t)(colon - text) : 0;
    bool bracketed = length >= 2 && text[0] == '[' && text[length - 1] == ']';
    length -= bracketed ? 2 : 0;
    *endpoint = (struct endpoint){.port = colon ? colon + 1 : ""};
    if (length < sizeof endpoint->host)
        memcpy(endpoint->host, text + bracketed, length);
    if (!is_host(endpoint->host, bracketed))
        return error_input(error,
                           "\"%.200s\" is not a host and a port; write it like 127.0.0.1:50001, "
                           "[::1]:50001 or localhost:50001",
                           text);
    long port = is_made_of(endpoint->port, DIGITS) ? strtol(endpoint->port, NULL, 10) : 0;
    if (port < 1 || port > 65535)
        return error_input(error, "\"%.200s\" must end in a port from 1 to 65535", text);
    return true;
}

bool udp_check_address(const char *text, struct error *error)
{
    struct endpoint endpoint;
    return split(text, &endpoint, error);
}

static bool resolve(const char *text, struct udp_address *address, struct error *error)
{
    struct endpoint endpoint;
    if (!split(text, &endpoint, error))
        return false;
    struct addrinfo *found, hints = {.ai_socktype = SOCK_DGRAM, .ai_flags = AI_NUMERICSERV};
    int status = getaddrinfo(endpoint.host, endpoint.port, &hints, &found);
    if (status != 0)
        return error_input(error, "cannot find the host %s (%s); correct it, or give an IP address",
                           endpoint.host, gai_strerror(status));
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *other = found->ai_next; other; other = other->ai_next)
        if (chosen->ai_family != AF_INET && other->ai_family == AF_INET)
            chosen = other;
    address->size = chosen->ai_addrlen;
    memcpy(&address->storage, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

static bool find_numbers(const char *text, char host[NI_MAXHOST], char port[NI_MAXSERV],
                         struct error *error)
{
    struct udp_address address;
    return resolve(text, &address, error) &&
           (getnameinfo((const void *)&address.storage, address.size, host, NI_MAXHOST, port,
                        NI_MAXSERV, NI_NUMERICHOST | NI_NUMERICSERV) == 0 ||
            error_runtime(error, "cannot write %s as numbers", text));
}

const char *udp_numeric_address(const char *text, char *room, size_t size)
{
    char host[NI_MAXHOST], port[NI_MAXSERV];
    return find_numbers(text, host, port, &(struct error){0}) &&
                   snprintf(room, size, strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port) <
                       (int)size
               ? room
               : text;
}

bool udp_name_address(const char *text, char *name, size_t size, struct error *error)
{
    static const char mapped[] = "::ffff:"; /* an IPv4 address in IPv6's clothes */
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (!find_numbers(text, host, port, error))
        return false;
    size_t skip = strncmp(host, mapped, strlen(mapped)) == 0 ? strlen(mapped) : 0;
    return snprintf(name, size, "udp %s port %s", host + skip, port) < (int)size ||
           error_input(error, "the address %s is too long", text);
}

/* 0.0.0.0 takes the port on every IPv4 address, and :: on those of both kinds. */
static bool covers(const char *name, const char *other)
{
    bool same_port = strcmp(strrchr(name, ' '), strrchr(other, ' ')) == 0;
    return strcmp(name, other) == 0 || (same_port && strstr(name, " :: ")) ||
           (same_port && strstr(name, " 0.0.0.0 ") && !strchr(other, ':'));
}

bool udp_addresses_clash(const char *one, const char *other)
{
    char a[128], b[128];
    struct error unused;
    return udp_name_address(one, a, sizeof a, &unused) &&
           udp_name_address(other, b, sizeof b, &unused) && (covers(a, b) || covers(b, a));
}

static int open_socket(const char *text, struct udp_address *address, struct error *error)
{
    if (!resolve(text, address, error))
        return -1;
    int fd = socket(address->storage.ss_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        error_format(error, ERROR_RUNTIME, "cannot open a socket for %s: %s", text,
                     strerror(errno));
    return fd;
}

/* A wish: without privilege the system gives what its limit allows. */
static void enlarge_buffer(int fd, int option, int privileged_option, int bytes)
{
    if (setsockopt(fd, SOL_SOCKET, privileged_option, &bytes, sizeof bytes) != 0)
        setsockopt(fd, SOL_SOCKET, option, &bytes, sizeof bytes);
}

void udp_enlarge_receive_buffer(int fd)
{
    enlarge_buffer(fd, SO_RCVBUF, SO_RCVBUFFORCE, UDP_RECEIVE_BUFFER_BYTES);
}

int udp_receive_buffer(int fd)
{
    int bytes = 0;
    getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &bytes, &(socklen_t){sizeof bytes});
    return bytes;
}

static const char *bind_remedy(int cause)
{
    switch (cause) {
    case EADDRINUSE:
        return "the port is in use; stop the program that has it (`ss -ulpn` names it), or choose "
               "another port";
    case EADDRNOTAVAIL:
        return "this machine has no such address; give one of its own, not the sender's";
    case EACCES:
        return "the port needs privilege; choose one from 1024 up";
    default:
        return strerror(cause);
    }
}

int udp_open_receiver(const char *text, struct error *error)
{
    struct udp_address address;
    int fd = open_socket(text, &address, error);
    if (fd < 0)
        return -1;
    udp_enlarge_receive_buffer(fd);
    if (bind(fd, (struct sockaddr *)&address.storage, address.size) == 0)
        return fd;
    error_format(error, ERROR_RUNTIME, "cannot listen on %s: %s", text, bind_remedy(errno));
    close(fd);
    return -1;
}

/* Left unconnected: on a connected socket, each refusal from the far end fails a later send. */
int udp_open_sender(const char *text, struct udp_address *destination, struct error *error)
{
    int fd = open_socket(text, destination, error);
    if (fd >= 0)
        enlarge_buffer(fd, SO_SNDBUF, SO_SNDBUFFORCE, SEND_BUFFER_BYTES);
    return fd;
}

int udp_route_mtu(const struct udp_address *destination)
{
    bool six = destination->storage.ss_family == AF_INET6;
    int mtu = 0, fd = socket(destination->storage.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return 0;
    if (connect(fd, (const struct sockaddr *)&destination->storage, destination->size) == 0)
        getsockopt(fd, six ? IPPROTO_IPV6 : IPPROTO_IP, six ? IPV6_MTU : IP_MTU, &mtu,
                   &(socklen_t){sizeof mtu});
    close(fd);
    return mtu;
}
