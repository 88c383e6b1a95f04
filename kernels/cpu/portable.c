/* The arithmetic in plain C: for any processor, and to read beside the fast routines. */
#include "kernels/cpu/routines.h"
#include "kernels/half.h"

/* In double precision, which a box hundreds of pixels wide needs. */
static double measure_box(const struct exposure *exposure, const struct box *box,
                          const float reference[2], float slope[2])
{
    double flux = 0, moment_x = 0, moment_y = 0;
    for (int y = 0; y < box->height; y++)
        for (int x = 0; x < box->width; x++) {
            double light =
                exposure_light(exposure, (size_t)(box->y + y) * exposure->width + box->x + x);
            flux += light;
            moment_x += light * x;
            moment_y += light * y;
        }
    bool lit = flux > exposure->levels.min_flux;
    slope[0] = lit ? (float)(moment_x / flux - (box->width - 1) / 2.0 - reference[0]) : 0;
    slope[1] = lit ? (float)(moment_y / flux - (box->height - 1) / 2.0 - reference[1]) : 0;
    return flux;
}

static double measure(const struct exposure *exposure, struct span boxes, float *slopes)
{
    double flux = 0;
    for (ptrdiff_t i = boxes.first; i < boxes.end; i++)
        flux += measure_box(exposure, &exposure->stream[i].box, &exposure->sensor->reference[2 * i],
                            &slopes[2 * i]);
    return flux;
}

static void multiply_block(const struct tiled_matrix *matrix, int tile, struct span columns,
                           const float *slopes, float *product)
{
    const float *scales = matrix->row_scales;
    float sums[TILE_ROWS] = {0};
    for (int column = columns.first; column < columns.end; column++) {
        size_t at = tiled_index(matrix, tile, column);
        for (int i = 0; i < TILE_ROWS; i++)
            sums[i] +=
                slopes[column] * (scales ? half_to_float(((uint16_t *)matrix->values)[at + i])
                                         : ((float *)matrix->values)[at + i]);
    }
    for (int i = 0, row = tile * TILE_ROWS; i < TILE_ROWS; i++, row++)
        product[row] = (columns.first ? product[row] : 0) + sums[i] * (scales ? scales[row] : 1);
}

static void multiply(const struct tiled_matrix *matrix, struct span tiles, struct span columns,
                     const float *slopes, float *product)
{
    for (int tile = tiles.first; tile < tiles.end; tile++)
        for (int first = columns.first; first < columns.end; first += BLOCK_COLUMNS) {
            struct span block = {first, LESSER(first + BLOCK_COLUMNS, columns.end)};
            multiply_block(matrix, tile, block, slopes, product);
        }
}

static bool available(void)
{
    return true;
}

const struct routines routines_portable = {"portable", "portable C", available, measure,
                                           .multiply = multiply};
