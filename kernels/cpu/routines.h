/* The CPU engine's arithmetic, once for each instruction set. */
#pragma once

#include "kernels/backend.h"

/* The matrix is stored as (tiles, streamed columns, TILE_ROWS). A column of a tile is then one
 * cache line, and any run of columns is one run of memory in each tile. */
#define TILE_ROWS 16

/* Columns are summed in blocks of this many, so that rounding errors grow slowly. */
#define BLOCK_COLUMNS 512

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

struct routines {
    const char *name, *title;
    bool (*available)(void);

    /* Writes the streamed plain centroids of these boxes, and reads no row but theirs. Returns the
     * sum of their light. */
    double (*measure)(const struct exposure *exposure, struct span boxes, float *slopes);

    /* Adds these columns' part to these tiles of the product; column 0 starts the sum afresh. */
    void (*multiply)(const struct tiled_matrix *matrix, struct span tiles, struct span columns,
                     const float *slopes, float *product);
};

extern const struct routines routines_portable;

#if defined(__x86_64__)
extern const struct routines routines_avx2, routines_avx512;

#define TARGET_AVX2 __attribute__((target("avx2,fma,f16c")))
#define TARGET_AVX512 __attribute__((target("avx512f,avx2,fma,f16c")))

/* For both sets: a row of a usual box fills no more than eight lanes. */
double centroid_measure(const struct exposure *exposure, struct span boxes, float *slopes);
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
