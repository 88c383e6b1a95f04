/* Takes a UDP socket's datagrams in batches, for a camera driver's `read`. */
#pragma once

#include "camera/aortc_camera.h"

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <time.h>

#define INBOX_BATCH 16
#define INBOX_ROOM 65536 /* for the longest that UDP carries, so none is ever cut */

struct inbox_datagram {
    const void *bytes;
    size_t size;
    const struct sockaddr_storage *sender;
    int64_t arrival_ns;
    uint32_t drops; /* datagrams before it for which the socket had no room */
};

/* A batch outlives a read, since it may hold the start of the next frame. */
struct inbox {
    int socket;
    int received, taken;
    int64_t received_ns, unix_offset_ns;
    struct mmsghdr messages[INBOX_BATCH];
    struct inbox_slot {
        _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct timespec)) +
                                              CMSG_SPACE(sizeof(uint32_t))];
        struct sockaddr_storage sender;
        struct iovec vector;
        char bytes[INBOX_ROOM];
    } slots[INBOX_BATCH];
};

/* The inbox is zeroed. The socket never blocks, and stays the caller's. */
void inbox_attach(struct inbox *inbox, int socket);

/* A datagram for which this returns AORTC_READ_DAMAGED or AORTC_READ_LOST is offered again. */
typedef enum aortc_read_result inbox_taker(void *context, struct aortc_frame *frame,
                                           const struct inbox_datagram *datagram);

/* Offers datagrams until the result is not a timeout, or the time is up. Real-time safe. */
enum aortc_read_result inbox_read(struct inbox *inbox, inbox_taker *take, void *context,
                                  struct aortc_frame *frame, int64_t timeout_ns);

/* Throws away what has come so far. Real-time safe. */
void inbox_empty(struct inbox *inbox);
