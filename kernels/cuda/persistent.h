/* What the host and the persistent kernel agree on. docs/design/architecture.md has the picture.
 *
 * The first blocks are readers: they wait on the host for rows, fetch the pixels of their tiles and
 * publish slopes. The others are multipliers: each owns a panel of the matrix's rows, takes slopes
 * as they appear, and writes its part of the product to the host. */
#pragma once

#include "base/core/common.h"
#include "base/layout/box.h"
#include "kernels/cuda/product.h"
#include "kernels/cuda/sensor.h"
#include "kernels/cuda/side.h"

#include <cuda_runtime_api.h>
#include <stdint.h>

#define PERSISTENT_THREADS 1024
#define PERSISTENT_SLOTS 3
#define PERSISTENT_BANKS 2

/* A job is one word. Its ticket makes it differ from the job before, and may wrap. */
enum {
    JOB_SLOT = 3,
    JOB_SENSOR_BANK = 1 << 2,
    JOB_MATRIX_BANK = 1 << 3,
    JOB_NEW_MATRIX = 1 << 4, /* what the multipliers keep on chip is out of date */
    JOB_STOP = 1 << 5,
    JOB_VALID = 1 << 6,     /* so that no job is 0, which is what memory starts as */
    JOB_PLAIN = 1 << 7,     /* one sensor, and the bare centre of gravity */
    JOB_REFERENCE = 1 << 8, /* no frame: the reference stands in for the slopes */
    JOB_SIDE = 1 << 9,      /* no frame: products of side matrices, counted in JOB_SLOT */
    JOB_TICKET_SHIFT = 10,
};

#define BELL_FORMAT_SHIFT 16
#define BELL_BORROWED (1U << 31) /* the pixels are at the doorbell's sources, not in the slot */

/* A source is where a sensor finds the frame's first pixel, and above that by how many pixels its
 * camera is narrower than the frame. */
#define SOURCE_GAP_SHIFT 52

/* In host memory. Reads of one line by several blocks queue up, a PCIe round trip each, so every
 * reader has its own. */
struct doorbell {
    union {
        struct {
            uint32_t announcement; /* by the ingest thread: rows, and the format above them */
            uint32_t dropped;      /* by the output thread: finish at once, with any result */
        } half;
        uint64_t whole;
    } slots[PERSISTENT_SLOTS];
    uint32_t job;
    uint32_t padding[25];
    uint64_t sources[PERSISTENT_SLOTS + 1][MAX_SENSORS]; /* the last pads it to whole lines */
};

/* A reader thread fetches one unit of eight pixels. */
#define UNIT_PIXELS 8

struct unit {
    int pixel; /* its first, counted through the frame; negative for none */
    int stage; /* where its calibrated pixels go in shared memory */
};

struct tile_box {
    int stage; /* of its corner */
    int width, height, end_row;
};

/* Boxes of one sensor that follow each other in streamed order, and that a block can take with one
 * unit a thread. A box too large for that is a tile alone, with no units: its `stage` is a place in
 * the frame. A pyramid's tiles have no units either. */
struct tile {
    int first_unit, unit_count;
    int first_box, box_count;
    int lanes_shift;  /* 2 to this power threads share a box */
    int pitch;        /* of the rows in shared memory */
    int plane_floats; /* there: the light, as many for the weights or pattern, then correlations */
    int widest, tallest; /* of its boxes */
    int first_end_row, end_row;
    int sensor;
    struct device_method method;
};

/* A slope and the job that it belongs to. Eight bytes arrive whole, so no fence is needed. */
struct tagged_slope {
    float value;
    uint32_t job;
};

/* Every multiplier polls the same few lines, and polls of one line queue up in the L2 cache. */
#define TAGGED_COPIES 4

/* A multiplier thread sums a quad of four rows, over a group of four columns in each step. Steps
 * are aligned to the last column, so the columns of a frame's last rows lie in as few as can be. */
#define QUAD 4

struct panel_layout {
    int panels, quads, groups, steps;
    int padding;        /* columns before the first */
    int vectors;        /* of 16 bytes for a thread and step: 4, or 2 in half precision */
    int resident_steps; /* the last ones, kept in shared memory */
    int cached_steps;   /* the first ones, kept in the L2 cache */
    int product_quads;  /* between panels in the product: `quads`, padded to whole cache lines */
};

#define FLUX_WORDS                                                                                 \
    PRODUCT_LINE_WORDS /* a cache line for each reader's share of the sensors' fluxes */

struct persistent_signals {
    uint32_t job; /* reader 0 passes it on to the multipliers */
    uint32_t padding[31];
    uint32_t blocks_done;
};

struct persistent_arguments {
    uint32_t last_job; /* on which the launch before this one ended, or 0 */
    int readers, multipliers;
    int width, box_count, tile_count;
    int scrambled;      /* the rows that are announced are not the image's */
    int correlates;     /* some sensor does */
    int late_pyramid;   /* the host divides by the flux */
    int scratch_floats; /* of each reader */
    struct panel_layout layout;
    int tagged_stride; /* between the copies */

    /* On the host. */
    struct doorbell *doorbells;
    const void *pixels[PERSISTENT_SLOTS];
    struct polled_words *product, *fluxes;
    float *slopes;
    struct polled_words *finished; /* the last job whose slopes have arrived too */

    /* On the GPU. */
    const struct tile *tiles; /* the last of a frame first */
    const struct unit *units;
    const struct tile_box *boxes;
    const int4 *pupil_pixels;
    const int *streamed_place; /* of each of the user's slopes */
    float *scratch;            /* for a large box's light and image */
    float2 *kept;              /* for a pyramid that is divided here */
    struct device_sides sides;
    struct device_sensor sensors[PERSISTENT_BANKS];
    void *matrices[PERSISTENT_BANKS];
    float *row_scales[PERSISTENT_BANKS]; /* in half precision */
    struct tagged_slope *tagged;
    struct persistent_signals *signals;
};

#ifdef __cplusplus
extern "C" {
#endif

/* The most shared memory that a block of the kernel can be given on the present device. */
cudaError_t persistent_shared_limit(int device, size_t *bytes);

cudaError_t persistent_launch(const struct persistent_arguments *arguments, size_t shared_bytes,
                              cudaStream_t stream);

#ifdef __cplusplus
}
#endif
