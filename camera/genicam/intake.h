/* The way of the pixels from the camera to the ingest thread, by any receiver. It lasts as long
 * as the driver, while connections come and go. The ingest thread calls no library. */
#pragma once

#include "base/core/common.h"
#include "camera/byte_order.h"
#include "camera/gvsp.h"

#include <arv.h>
#include <stdalign.h>

struct connection;
struct intake;

/* How a read ended, beside what the frame says. */
struct receipt {
    enum aortc_read_result result;
    uint32_t drops; /* rises whenever this host has had no room for something before it */
};

struct receiver {
    /* The connection thread. `create` returns a struct that begins with a zeroed intake; `attach`
     * has the camera send there. `room` is for one frame. */
    struct intake *(*create)(const struct connection *connection, size_t room);
    void (*destroy)(struct intake *intake);
    void (*attach)(struct intake *intake, struct connection *connection, GError **error);
    void (*detach)(struct intake *intake); /* optional; also after a failed `attach` */

    /* The ingest thread. `restart` forgets all that has come so far. `loan` may be NULL. */
    void (*restart)(struct intake *intake);
    struct receipt (*read)(struct intake *intake, struct aortc_frame *frame,
                           struct aortc_loan *loan, int64_t timeout_ns);

    /* Any thread; optional. Fills in up to GVSP_COUNTS readings. */
    size_t (*report)(struct intake *intake, struct aortc_reading *readings);
};

struct intake {
    const struct receiver *receiver;
    struct wire_layout layout;
    bool judges_order; /* the frames may overrule `big_endian` */
    _Atomic unsigned
        session; /* the connection thread counts each start and end, so it is odd while streaming */
    _Atomic int buffer_bytes; /* of the socket */

    /* The receiver's. `heard` rises whenever anything comes from the camera. */
    alignas(CACHE_LINE) _Atomic uint64_t heard, wrong_layout;

    /* The ingest thread's. */
    alignas(CACHE_LINE) _Atomic unsigned joined; /* the session that it reads */
    _Atomic uint64_t reads, whole, in_place, lost_network, lost_overrun;
    _Atomic bool big_endian;
    _Atomic enum byte_order_verdict order_verdict; /* on this session's frames */
    _Atomic uint64_t swapped_frames; /* that were used before the byte order was changed */
    bool numbered;
    uint64_t number, damaged; /* of the last whole frame; frames since then, already counted */
    uint32_t drops;           /* that earlier losses account for */
};

/* The driver's `lend`, or without a loan its `read`. */
enum aortc_read_result intake_read(struct intake *intake, struct aortc_frame *frame,
                                   struct aortc_loan *loan, int64_t timeout_ns);

/* Whether a camera streams, and the ingest thread knows it. */
bool intake_is_live(struct intake *intake);
