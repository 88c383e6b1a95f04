#include "base/grid.h"

#include <math.h>

/* `x` and `y` are in pitches from the centre. */
static bool is_lit(const struct grid *grid, double x, double y)
{
    double outer = grid->across / 2.0, inner = outer * grid->obscuration, square = x * x + y * y;
    return (!grid->round || square <= outer * outer) && square >= inner * inner;
}

/* The first pixel of the box whose centre is nearest to `centre`. */
static int first_pixel(double centre, int side)
{
    return (int)floor(centre - (side - 1) / 2.0 + 0.5);
}

int grid_boxes(const struct grid *grid, struct box *boxes, int room)
{
    int count = 0, side = (int)grid->pitch;
    double middle = (grid->across - 1) / 2.0;
    for (int row = 0; row < grid->across; row++)
        for (int column = 0; column < grid->across; column++) {
            double x = column - middle, y = row - middle;
            if (!is_lit(grid, x, y))
                continue;
            if (count < room)
                boxes[count] =
                    (struct box){first_pixel(grid->centre_x + x * grid->pitch, side),
                                 first_pixel(grid->centre_y + y * grid->pitch, side), side, side};
            count++;
        }
    return count;
}
