#include "sim/surface.h"

#include "base/core/common.h"
#include "base/os/memory.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define COUPLING 0.2 /* the influence at the next actuator */
#define REACH 3      /* in pitches; less than a millionth is left there */

struct surface {
    struct pupil pupil;
    int pitches, nodes;
    float stroke_nm;
    float *influences; /* (pitches + 1, nodes): of each line of the grid, along one axis */
    float line[];      /* scratch: the shape along one row of actuators */
};

static bool has_actuator(int pitches, int column, int row)
{
    int x = 2 * column - pitches, y = 2 * row - pitches; /* in half pitches from the centre */
    return x * x + y * y <= (pitches + 1) * (pitches + 1);
}

int surface_actuators(int pitches)
{
    int count = 0;
    for (int row = 0; row <= pitches; row++)
        for (int column = 0; column <= pitches; column++)
            count += has_actuator(pitches, column, row);
    return pitches == SURFACE_TIP_TILT ? 2 : count;
}

struct surface *surface_create(const struct pupil *pupil, int pitches, double stroke_nm)
{
    size_t nodes = pupil_nodes(pupil);
    struct surface *surface =
        memory_zeroed(1, sizeof *surface + (pitches + 2) * nodes * sizeof(float));
    if (!surface)
        return NULL;
    *surface = (struct surface){*pupil, pitches, nodes, stroke_nm, surface->line + nodes};
    for (int line = 0; line <= pitches; line++)
        for (size_t node = 0; node < nodes; node++) {
            double away = fabs((double)node * pitches / (nodes - 1) - line);
            surface->influences[line * nodes + node] =
                away > REACH ? 0 : pow(COUPLING, away * away);
        }
    return surface;
}

void surface_destroy(struct surface *surface)
{
    free(surface);
}

static void add_scaled(float *restrict sum, const float *restrict shape, float scale, int count)
{
    for (int i = 0; scale != 0 && i < count; i++)
        sum[i] += scale * shape[i];
}

/* A Gaussian is a product of one along x and one along y, so a row of actuators goes at once. */
static void add_bumps(struct surface *surface, const float *command, float *path_nm)
{
    size_t nodes = surface->nodes;
    for (int row = 0; row <= surface->pitches; row++) {
        memset(surface->line, 0, nodes * sizeof(float));
        for (int column = 0; column <= surface->pitches; column++)
            if (has_actuator(surface->pitches, column, row))
                add_scaled(surface->line, surface->influences + column * nodes,
                           surface->stroke_nm * *command++, nodes);
        for (size_t y = 0; y < nodes; y++)
            add_scaled(path_nm + y * nodes, surface->line, surface->influences[row * nodes + y],
                       nodes);
    }
}

/* The place and the pitch are in nodes. */
static void add_bump(struct surface *surface, double complex place, float pitch, float top_nm,
                     float *path_nm)
{
    float x = creal(place), y = cimag(place), fall = logf(COUPLING) / (pitch * pitch);
    int left = fmaxf(x - REACH * pitch, 0), right = fminf(x + REACH * pitch + 1, surface->nodes);
    int upper = fmaxf(y - REACH * pitch, 0), lower = fminf(y + REACH * pitch + 1, surface->nodes);
    for (int node = left; node < right; node++)
        surface->line[node] = expf(fall * (node - x) * (node - x));
    for (int row = upper; left < right && row < lower; row++)
        add_scaled(&path_nm[row * surface->nodes + left], surface->line + left,
                   top_nm * expf(fall * (row - y) * (row - y)), right - left);
}

static void add_moved_bumps(struct surface *surface, struct placement placement,
                            const float *command, float *path_nm)
{
    int pitches = surface->pitches;
    double pitch = placement.magnification * (surface->nodes - 1) / pitches;
    double complex step = pitch * cexp(I * placement.rotation);
    double complex centre = (surface->nodes - 1) / 2.0 * (1 + I) +
                            PUPIL_CELLS_PER_LENSLET * (placement.x + I * placement.y);
    for (int row = 0; row <= pitches; row++)
        for (int column = 0; column <= pitches; column++)
            if (has_actuator(pitches, column, row))
                add_bump(surface, centre + step * (column + I * row - pitches / 2.0 * (1 + I)),
                         pitch, surface->stroke_nm * *command++, path_nm);
}

void surface_add(struct surface *surface, struct placement placement, const float *command,
                 float *path_nm)
{
    if (surface->pitches == SURFACE_TIP_TILT)
        pupil_tilt(&surface->pupil, surface->stroke_nm * command[0],
                   surface->stroke_nm * command[1], path_nm);
    else if (placement.x || placement.y || placement.rotation || placement.magnification != 1)
        add_moved_bumps(surface, placement, command, path_nm);
    else
        add_bumps(surface, command, path_nm);
}
