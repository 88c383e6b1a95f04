/* The CPU engine's arithmetic, once for each instruction set. */
#pragma once

#include "kernels/backend.h"

/* The matrix is stored as (tiles, streamed columns, TILE_ROWS). A column of a tile is then one
 * cache line, and any run of columns is one run of memory in each tile. */
#define TILE_ROWS 16

/* Columns are summed in blocks of this many, so that rounding errors grow slowly. */
#define BLOCK_COLUMNS 512

/* Up to this side, sums in single precision keep a slope well within 1e-4 px. */
#define LARGEST_SIDE 64

#define ROW_PIXELS 8 /* that vector routines load at once; no frame of theirs is narrower */
#define MOST_LANES 16

/* From `first` up to, but not including, `end`. */
struct span {
    int first, end;
};

struct tiled_matrix {
    void *values;      /* NULL for a matrix of zeros */
    float *row_scales; /* NULL unless the values are halves */
    int columns;
};

struct stored_sensor {
    float *dark, *flat_field; /* (height, width) */
    float *weights, *pattern; /* likewise, or NULL */
    float *reference;         /* in streamed order */
    struct sensor_levels levels[MAX_SENSORS];
};

/* All that the slopes of one frame depend on. */
struct exposure {
    const void *pixels;
    enum pixel_format format;
    int width;
    const struct stream_box *stream;
    const struct stored_sensor *sensor;
    struct sensor_levels levels; /* of the boxes in hand */
};

/* Boxes of one size, which go side by side: one to each lane of a vector. */
struct alike {
    const struct stream_box *boxes;
    int count;
    bool correlates;
};

/* What a Shack-Hartmann method makes of a box, before its reference. */
struct finding {
    double flux;
    bool found;
    float place[2];
};

struct routines {
    const char *name, *title;
    bool (*available)(void);

    /* Writes the streamed plain centroids of these boxes, and reads no row but theirs. Returns the
     * sum of their light. */
    double (*measure)(const struct exposure *exposure, struct span boxes, float *slopes);

    /* Adds these columns' part to these tiles of the product; column 0 starts the sum afresh. */
    void (*multiply)(const struct tiled_matrix *matrix, struct span tiles, struct span columns,
                     const float *slopes, float *product);

    /* Optional: every other Shack-Hartmann method, for up to `lanes` boxes of up to LARGEST_SIDE.
     * `scratch` has alike_scratch_pixels() vectors. */
    void (*locate)(const struct exposure *exposure, struct alike alike, void *scratch,
                   struct finding *findings);
    int lanes;
};

/* Shifts in x that a correlation works on at once. */
#define SHIFTS_AT_ONCE 7

/* The light, the image with its margins, and the correlations. The last vectors of each are spare.
 */
static inline size_t alike_scratch_pixels(int width, int height)
{
    size_t margin = 2 * (CORRELATION_MAX_SEARCH + 1) + ROW_PIXELS;
    return 3 * (width + margin) * (height + 2);
}

extern const struct routines routines_portable;

#if defined(__x86_64__)
extern const struct routines routines_avx2, routines_avx512;

#define TARGET_AVX2 __attribute__((target("avx2,fma,f16c")))
#define TARGET_AVX512 __attribute__((target("avx512f,avx2,fma,f16c")))

/* For both sets: a row of a usual box fills no more than eight lanes. */
double centroid_measure(const struct exposure *exposure, struct span boxes, float *slopes);

/* Lays the boxes' pixels of `image`, or for NULL their light, side by side in vectors of `lanes`,
 * `pitch` vectors to a row. Spare lanes repeat the last box. Up to ROW_PIXELS vectors after each
 * row are spoilt, unless they are the next row's. */
void interleave_boxes(const struct exposure *exposure, const float *image, struct alike alike,
                      int lanes, int pitch, float *vectors);
#endif

/* For a function whose constant arguments are to shape its loops. */
#define SPECIALISED static inline __attribute__((always_inline))

/* The set of that name, or the best for NULL. Returns NULL if this processor lacks it. */
const struct routines *routines_choose(const char *name, struct error *error);

static inline double exposure_raw(const struct exposure *exposure, size_t at)
{
    switch (exposure->format) {
    case PIXEL_U8:
        return ((const uint8_t *)exposure->pixels)[at];
    case PIXEL_U16:
        return ((const uint16_t *)exposure->pixels)[at];
    case PIXEL_I16:
        return ((const int16_t *)exposure->pixels)[at];
    default:
        return ((const float *)exposure->pixels)[at];
    }
}

/* A calibrated pixel. */
static inline double exposure_light(const struct exposure *exposure, size_t at)
{
    const struct stored_sensor *sensor = exposure->sensor;
    double light = (exposure_raw(exposure, at) - sensor->dark[at]) * sensor->flat_field[at] -
                   exposure->levels.threshold;
    return light > 0 ? light : 0; /* 0 for NaN too */
}

static inline size_t tiled_index(const struct tiled_matrix *matrix, int tile, int column)
{
    return ((size_t)tile * matrix->columns + column) * TILE_ROWS;
}
