#include "sim/surface.h"

#include "base/common.h"
#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define COUPLING 0.2                        /* the influence at the next actuator */
#define REACH (3 * PUPIL_CELLS_PER_LENSLET) /* in nodes; less than a millionth is left there */

struct surface {
    int lenslets, nodes;
    float stroke_nm;
    float influence[REACH + 1]; /* by distance in nodes */
    float line[];               /* scratch: the shape along one row of actuators */
};

static bool has_actuator(int lenslets, int column, int row)
{
    int x = 2 * column - lenslets, y = 2 * row - lenslets; /* in half pitches from the centre */
    return x * x + y * y <= (lenslets + 1) * (lenslets + 1);
}

int surface_actuators(int lenslets)
{
    int count = 0;
    for (int row = 0; row <= lenslets; row++)
        for (int column = 0; column <= lenslets; column++)
            count += has_actuator(lenslets, column, row);
    return count;
}

struct surface *surface_create(const struct pupil *pupil, double stroke_nm)
{
    int nodes = pupil_nodes(pupil);
    struct surface *surface = memory_zeroed(1, sizeof *surface + nodes * sizeof(float));
    if (!surface)
        return NULL;
    surface->lenslets = pupil->lenslets;
    surface->nodes = nodes;
    surface->stroke_nm = stroke_nm;
    for (int i = 0; i <= REACH; i++)
        surface->influence[i] = pow(COUPLING, pow((double)i / PUPIL_CELLS_PER_LENSLET, 2));
    return surface;
}

void surface_destroy(struct surface *surface)
{
    free(surface);
}

static void spread_along(struct surface *surface, int column, float height_nm)
{
    int centre = column * PUPIL_CELLS_PER_LENSLET;
    int last = LESSER(centre + REACH, surface->nodes - 1);
    for (int x = GREATER(centre - REACH, 0); x <= last; x++)
        surface->line[x] += height_nm * surface->influence[abs(x - centre)];
}

static void spread_down(const struct surface *surface, int row, float *restrict path_nm)
{
    int nodes = surface->nodes, centre = row * PUPIL_CELLS_PER_LENSLET;
    int last = LESSER(centre + REACH, nodes - 1);
    for (int y = GREATER(centre - REACH, 0); y <= last; y++)
        for (int x = 0; x < nodes; x++)
            path_nm[y * nodes + x] += surface->influence[abs(y - centre)] * surface->line[x];
}

/* A Gaussian is a product of one along x and one along y, so a row of actuators goes at once. */
void surface_add(struct surface *surface, const float *command, float *path_nm)
{
    for (int row = 0; row <= surface->lenslets; row++) {
        memset(surface->line, 0, surface->nodes * sizeof(float));
        for (int column = 0; column <= surface->lenslets; column++)
            if (has_actuator(surface->lenslets, column, row))
                spread_along(surface, column, surface->stroke_nm * *command++);
        spread_down(surface, row, path_nm);
    }
}
