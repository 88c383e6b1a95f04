/* The vector product, for a file that has defined TARGET, `vector`, LANES, load_halves() and
 * multiply_add(). */
#pragma once

#include "kernels/cpu/routines.h"

#define TILE_VECTORS (TILE_ROWS / LANES)

/* Tiles summed side by side: that many streams from memory, and chains of additions. */
#define GROUP_TILES 4

SPECIALISED TARGET vector load_values(const void *values, size_t at, bool halves)
{
    return halves ? load_halves((const uint16_t *)values + at)
                  : *(const vector *)((const float *)values + at);
}

SPECIALISED TARGET void multiply_block(const struct tiled_matrix *matrix, int tile, int tile_count,
                                       struct span columns, const float *slopes, float *product,
                                       bool halves)
{
    vector sums[GROUP_TILES * TILE_VECTORS] = {0};
    int count = tile_count * TILE_VECTORS;
    for (int column = columns.first; column < columns.end; column++) {
#pragma GCC unroll 8
        for (int i = 0; i < count; i++) {
            size_t at = tiled_index(matrix, tile + i / TILE_VECTORS, column) +
                        (size_t)(i % TILE_VECTORS) * LANES;
            sums[i] =
                multiply_add(load_values(matrix->values, at, halves), slopes[column], sums[i]);
        }
    }
#pragma GCC unroll 8
    for (int i = 0; i < count; i++) {
        int row = tile * TILE_ROWS + i * LANES;
        vector *total = (vector *)&product[row];
        if (halves)
            sums[i] *= *(const vector *)&matrix->row_scales[row];
        *total = columns.first ? *total + sums[i] : sums[i];
    }
}

SPECIALISED TARGET void multiply_group(const struct tiled_matrix *matrix, int tile, int tile_count,
                                       struct span columns, const float *slopes, float *product)
{
    for (int first = columns.first; first < columns.end; first += BLOCK_COLUMNS) {
        struct span block = {first, LESSER(first + BLOCK_COLUMNS, columns.end)};
        if (matrix->row_scales)
            multiply_block(matrix, tile, tile_count, block, slopes, product, true);
        else
            multiply_block(matrix, tile, tile_count, block, slopes, product, false);
    }
}

static TARGET void multiply(const struct tiled_matrix *matrix, struct span tiles,
                            struct span columns, const float *slopes, float *product)
{
    for (int tile = tiles.first, count; tile < tiles.end; tile += count) {
        /* Five tiles go as three and two, since a tile on its own is slow. */
        count = DIVIDE_UP(tiles.end - tile, DIVIDE_UP(tiles.end - tile, GROUP_TILES));
        if (count == 1)
            multiply_group(matrix, tile, 1, columns, slopes, product);
        else if (count == 2)
            multiply_group(matrix, tile, 2, columns, slopes, product);
        else if (count == 3)
            multiply_group(matrix, tile, 3, columns, slopes, product);
        else
            multiply_group(matrix, tile, GROUP_TILES, columns, slopes, product);
    }
}
