/* Puts frames together from the `udp` camera's datagrams. It knows no socket and no clock.
 * docs/reference/cameras.md has the wire format and the rules. */
#pragma once

#include "base/os/clock.h"
#include "camera/aortc_camera.h"
#include "camera/coverage.h"

#include <stdatomic.h>

#define ASSEMBLY_SILENCE_NS (100 * NS_PER_MS) /* after which a sender may have started again */

enum assembly_count {
    ASSEMBLY_USED,
    ASSEMBLY_FOREIGN,    /* not a version 1 pixel datagram */
    ASSEMBLY_MALFORMED,  /* unknown or changed format, no payload, or payload outside the frame */
    ASSEMBLY_WRONG_SIZE, /* of a frame that is not width x height */
    ASSEMBLY_LATE,       /* of a frame that is finished or abandoned */
    ASSEMBLY_COUNTS,
};

struct assembly {
    int width, height;
    struct coverage coverage;

    bool underway;   /* frame `number` is begun, and neither whole nor abandoned */
    bool sequenced;  /* `number` is one that later datagrams must pass */
    uint64_t number; /* of the newest frame */
    int format, rows_reported;
    int64_t heard_ns, used_ns; /* the arrival of the last sound datagram, and the last one used */
    uint64_t late_number;      /* of the last late datagram */
    int late_rises;            /* how often that has risen since it fell, or one was used */

    /* Any thread may read these. */
    _Atomic uint64_t counts[ASSEMBLY_COUNTS];
    _Atomic uint32_t offered_bytes; /* the frame size in the last datagram of the wrong size */
};

/* False if out of memory. Nothing else allocates. */
bool assembly_create(struct assembly *assembly, int width, int height);
void assembly_destroy(struct assembly *assembly);

/* How a datagram stands to the stream so far, without taking it. */
enum assembly_fit { ASSEMBLY_UNSOUND, ASSEMBLY_APART, ASSEMBLY_CONTINUES };

enum assembly_fit assembly_fit(struct assembly *assembly, const void *datagram, size_t size);

/* Abandons the open frame, and takes any number next. */
void assembly_restart(struct assembly *assembly);

/* Takes one datagram into `frame`, which must stay the same while the result is a timeout.
 * A damaged frame was ended by this datagram, which is not taken: offer it again with a new one. */
enum aortc_read_result assembly_take(struct assembly *assembly, struct aortc_frame *frame,
                                     const void *datagram, size_t size, int64_t arrival_ns);
