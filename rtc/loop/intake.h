/* How a frame gets from its cameras to the engine and into its slot. A lone camera that sends the
 * true image writes the slot itself. Any other frame is copied there, band by band. The engine
 * works on each band once it is there; or, if it can borrow the frame, it is told first and reads
 * the cameras' memory while the copy is made. The intake outlasts a change of engine. */
#pragma once

#include "base/os/event.h"
#include "camera/joined.h"
#include "rtc/loop/pool.h"

struct intake {
    struct mosaic mosaic;
    struct event *news;        /* wakes the output thread */
    struct joined *joined;     /* NULL with one camera */
    struct aortc_loan loan;    /* that one's, as its driver sets it, */
    struct aortc_memory *held; /* and the memory of its latest */
    struct delivery own;
    void *raw; /* where it writes, if it is scrambled */

    /* Of the frame in hand. */
    struct engine *engine;
    int slot;
    struct pool_slot *place;
    enum { INTAKE_EMPTY, INTAKE_DIRECT, INTAKE_COPIED, INTAKE_BORROWED } way;
    enum pixel_format format;
    int announced;
    bool published; /* the slot has the format */
};

/* `camera` is the only one, of `width` and `height` unless it has a map; or `joined` has them. */
bool intake_init(struct intake *intake, const struct camera *camera, struct joined *joined,
                 int width, int height, struct error *error);
void intake_free(struct intake *intake); /* takes a zeroed one */

/* The rest is for the ingest thread. This returns where the driver is to write. */
void *intake_begin(struct intake *intake, struct engine *engine, struct pool *pool, int slot);

/* More rows are final. False if the driver's loan is unsound. */
bool intake_add_rows(struct intake *intake, enum pixel_format format, int rows);

/* After the last rows. Completes the slot, and says whether that is the frame, untorn. */
bool intake_complete(struct intake *intake);
