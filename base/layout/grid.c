#include "base/layout/grid.h"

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

static int add_pupil(const struct pupils *pupils, int pupil, struct box *boxes, int count, int room)
{
    const double *first = pupils->centres[0], *centre = pupils->centres[pupil];
    int right = (int)lround(centre[0] - first[0]), down = (int)lround(centre[1] - first[1]);
    double radius = pupils->diameter / 2, inner = radius * pupils->obscuration;
    for (int y = (int)ceil(first[1] - radius); y <= first[1] + radius; y++)
        for (int x = (int)ceil(first[0] - radius); x <= first[0] + radius; x++) {
            double square = (x - first[0]) * (x - first[0]) + (y - first[1]) * (y - first[1]);
            if (square > radius * radius || square < inner * inner)
                continue;
            if (count < room)
                boxes[count] = (struct box){x + right, y + down, 1, 1};
            count++;
        }
    return count;
}

int grid_pupil_boxes(const struct pupils *pupils, struct box *boxes, int room)
{
    int count = 0;
    for (int pupil = 0; pupil < PYRAMID_PUPILS; pupil++)
        count = add_pupil(pupils, pupil, boxes, count, room);
    return count;
}
