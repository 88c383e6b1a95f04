#include "base/layout/readout_order.h"

#include "base/core/common.h"

#include <stdlib.h>

#define OCAM2_OUTPUTS 8
#define OCAM2_PRESCAN_ROWS 1
#define OCAM2_PRESCAN_COLUMNS 6

const char *const readout_order_names[READOUT_ORDERS] = {"top-down", "middle-out", "ocam2"};

/* The halves take turns, and the upper begins. */
static int middle_out_index(int x, int y, int width, int height)
{
    int upper = DIVIDE_UP(height, 2);
    return (y < upper ? 2 * (upper - 1 - y) : 2 * (y - upper) + 1) * width + x;
}

/* Four outputs along the top and four back along the bottom, each reading from its outer edge, and
 * each pair away from the column between them. They take turns, pixel by pixel. */
static int ocam2_index(int x, int y, int width, int height, int raw_width)
{
    int across = DIVIDE_UP(width, OCAM2_OUTPUTS / 2), quarter = x / across;
    bool upper = y < DIVIDE_UP(height, 2);
    int row = upper ? y : height - 1 - y;
    int column = quarter % 2 ? x % across : across - 1 - x % across;
    int output = upper ? quarter : OCAM2_OUTPUTS - 1 - quarter;
    return (OCAM2_PRESCAN_ROWS + row) * raw_width +
           (OCAM2_PRESCAN_COLUMNS + column) * OCAM2_OUTPUTS + output;
}

bool readout_order_make(struct readout_map *map, enum readout_order order, int width, int height,
                        struct error *error)
{
    *map = (struct readout_map){{2, {height, width}, NULL, PIXEL_F32}, width, height};
    if (order == ORDER_OCAM2) {
        map->raw_width =
            OCAM2_OUTPUTS * (OCAM2_PRESCAN_COLUMNS + DIVIDE_UP(width, OCAM2_OUTPUTS / 2));
        map->raw_height = OCAM2_PRESCAN_ROWS + DIVIDE_UP(height, 2);
    }
    if (map->raw_width > MAX_FRAME_SIDE)
        return error_input(error, "in the order %s a raw row has %d pixels, but aortc takes %d",
                           readout_order_names[order], map->raw_width, MAX_FRAME_SIDE);
    float *index = map->indices.values = calloc((size_t)width * height, sizeof *index);
    for (int y = 0; index && y < height; y++)
        for (int x = 0; x < width; x++)
            index[y * width + x] =
                (float)(order == ORDER_OCAM2 ? ocam2_index(x, y, width, height, map->raw_width)
                        : order == ORDER_MIDDLE_OUT ? middle_out_index(x, y, width, height)
                                                    : y * width + x);
    return index || error_no_memory(error);
}
