#include "kernels/cpu/warm.h"

#include <unistd.h>

#define USUAL_CACHE_BYTES (512L * 1024)
#define PIECE_BYTES 4096

/* Sixteenths of the cache. The pixels need room as well. */
#define MATRIX_PART 10
#define SENSOR_PART 4

size_t warm_cache_bytes(void)
{
    long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
    return bytes > 0 ? bytes : USUAL_CACHE_BYTES;
}

int warm_column_count(size_t cache_bytes, struct span tiles, enum engine_precision precision)
{
    size_t rows = (size_t)GREATER(tiles.end - tiles.first, 1) * TILE_ROWS;
    size_t column_bytes = rows * (precision == ENGINE_FP16 ? sizeof(uint16_t) : sizeof(float));
    return (int)DIVIDE_UP(cache_bytes / 16 * MATRIX_PART, column_bytes);
}

/* A prefetch never faults, so it does no harm if the bank has been unloaded meanwhile. */
static bool fetch(const void *memory, size_t bytes, struct lull lull)
{
    for (size_t at = 0; at < bytes; at += CACHE_LINE) {
        if (at % PIECE_BYTES == 0 &&
            atomic_load_explicit(lull.word, memory_order_relaxed) != lull.seen)
            return false;
        __builtin_prefetch((const char *)memory + at, 0, 2);
    }
    return true;
}

bool warm_matrix(const struct tiled_matrix *matrix, struct span tiles, struct span columns,
                 struct lull lull)
{
    size_t value_bytes = matrix->row_scales ? sizeof(uint16_t) : sizeof(float);
    size_t bytes = value_bytes * TILE_ROWS * (columns.end - columns.first);
    /* Backwards, so that what is needed first is the last to be pushed out again. */
    for (int tile = tiles.end - 1; matrix->values && tile >= tiles.first; tile--) {
        size_t offset = tiled_index(matrix, tile, columns.first) * value_bytes;
        if (!fetch((const char *)matrix->values + offset, bytes, lull))
            return false;
    }
    return true;
}

bool warm_sensor(const struct stored_sensor *sensor, size_t cache_bytes, struct span pixels,
                 struct lull lull)
{
    size_t bytes =
        LESSER(sizeof(float) * (pixels.end - pixels.first), cache_bytes / 16 * SENSOR_PART / 2);
    return fetch(sensor->dark + pixels.first, bytes, lull) &&
           fetch(sensor->flat_field + pixels.first, bytes, lull);
}
