/* Puts frames together from the packets of a GigE Vision stream, and announces rows as they become
 * whole. It knows no socket and no clock. docs/reference/cameras.md has the rules. */
#pragma once

#include "camera/chunks.h"
#include "camera/coverage.h"
#include "camera/unpack.h"

#include <stdatomic.h>

/* A camera's packet size counts these, and the stream's own header. */
#define GVSP_IP_UDP_BYTES 28
#define GVSP_HEADER_BYTES 8
#define GVSP_EXTENDED_HEADER_BYTES 20
#define GVSP_SMALLEST_PACKET (GVSP_IP_UDP_BYTES + GVSP_EXTENDED_HEADER_BYTES + 1)

enum gvsp_count {
    GVSP_USED,
    GVSP_FOREIGN,      /* from another sender, which only the caller can tell */
    GVSP_MALFORMED,    /* or of an unknown kind, or marked as an error by the camera */
    GVSP_WRONG_LAYOUT, /* the leader of another size or format, or the end of such chunks */
    GVSP_LATE,         /* of a frame that is finished or abandoned, or far from the sequence */
    GVSP_COUNTS,
};

/* Turns block ids, which wrap, into frame numbers, which do not. */
struct gvsp_sequence {
    uint64_t id, number; /* of the newest frame; 0 before the first */
};

/* Goes on to this id, and returns its number. An id that does not rise starts again. */
uint64_t gvsp_sequence_advance(struct gvsp_sequence *sequence, uint64_t id, bool extended);

/* What a leader says of its frame. */
struct gvsp_leader {
    uint64_t id; /* 0 for no leader */
    size_t padding;
    bool chunked; /* the image is one of the payload's chunks */
};

struct gvsp {
    struct wire_layout layout; /* with the padding of the last leader */
    size_t packet_size, room;
    size_t step; /* bytes in each payload but a frame's last, as the latest first one had */
    struct image_chunk chunk; /* where the last payload of chunks had its image */
    struct gvsp_leader early; /* of the next frame, if it has overtaken the end of the open one */
    uint8_t *bytes;           /* the open frame, as on the wire */
    struct coverage coverage;
    struct gvsp_sequence sequence; /* of sound leaders, since any other packet may be a stray */

    bool underway, led; /* frame `id` is open; its leader has come */
    bool extended, chunked;
    bool filling, spoilt; /* a payload has come; it can no longer become whole */
    uint64_t id;
    uint32_t payloads; /* as its trailer says; 0 before that */
    int rows;
    int64_t used_ns;

    _Atomic uint64_t counts[GVSP_COUNTS]; /* any thread may read these */
};

/* `room` is the most bytes in a frame. False if out of memory. Nothing else allocates. */
bool gvsp_create(struct gvsp *gvsp, struct wire_layout layout, size_t room);
void gvsp_destroy(struct gvsp *gvsp);

/* Begins a stream, and forgets the one before. The size is GVSP_SMALLEST_PACKET or more. */
void gvsp_restart(struct gvsp *gvsp, size_t packet_size);

/* Takes one packet into `frame`, which is either the last call's or a fresh one with no format.
 * A damaged frame was ended by this packet, which is not taken: offer it again with a new one. */
enum aortc_read_result gvsp_take(struct gvsp *gvsp, struct aortc_frame *frame, const void *datagram,
                                 size_t size, int64_t arrival_ns);
