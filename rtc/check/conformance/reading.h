/* Reads a camera as the ingest thread does, and notes each rule that the driver breaks. */
#pragma once

#include "rtc/check/conformance/conformance.h"

enum breach { BREACH_TIMEOUT, BREACH_PIXELS, BREACH_ROWS, BREACH_NUMBERS, BREACH_TIMES, BREACHES };

struct reading {
    struct aortc_frame frame; /* first, so that rows_ready finds the rest */
    const struct camera_device *device;
    size_t room;                    /* of a frame, without the margin after it */
    unsigned char *buffers[2];      /* the frame moves between them */
    unsigned char *announced;       /* the rows as they were when the driver called them final */
    int rows;                       /* so far */
    enum aortc_pixel_format format; /* of those */
    struct aortc_loan loan;         /* every third frame is asked for by `lend` */
    struct aortc_memory *held;
    uint64_t begun, frames, number;
    bool numbered;
    struct error breaches[BREACHES]; /* the first of each kind */
};

/* Once the camera is open. Destroy it after a failure too. */
bool reading_create(struct reading *reading, struct error *error);
void reading_destroy(struct reading *reading);

/* Reads until a frame is whole. */
bool reading_take_frame(struct reading *reading, struct error *error);
