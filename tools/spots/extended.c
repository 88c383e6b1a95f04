#include "tools/spots/extended.h"

#include "base/common.h"

#define CELLS 31          /* that are judged, at most */
#define STEPS 48          /* across one */
#define GAP 0.04          /* of a cell, at least, is dark */
#define FILLED 0.65       /* of the way from there to its brightest, for its median */
#define LEAST_CONTRAST 10 /* times the noise */
#define PASSES 8          /* of half a step each, since a whole one overshoots on the rim */

static double part_of_cell(int step)
{
    return (step + 0.5) / STEPS - 0.5;
}

static void sample_cell(float cell[STEPS * STEPS], const struct basis *basis,
                        const struct image *frame, point centre)
{
    for (int k = 0; k < STEPS * STEPS; k++)
        cell[k] = image_sample(frame, centre + part_of_cell(k % STEPS) * basis->a +
                                          part_of_cell(k / STEPS) * basis->b);
}

static bool fills_its_cells(const struct lattice *lattice, const struct image *frame)
{
    int count = LESSER(lattice->count, CELLS), filled = 0;
    for (int k = 0; k < count; k++) {
        float cell[STEPS * STEPS];
        sample_cell(cell, &lattice->basis, frame,
                    lattice->members[(size_t)k * lattice->count / count]->at);
        double dark = values_quantile(cell, COUNT_OF(cell), GAP);
        double range = cell[COUNT_OF(cell) - 1] - dark;
        filled += range > LEAST_CONTRAST * lattice->peaks->frame_noise &&
                  cell[COUNT_OF(cell) / 2] > dark + FILLED * range;
    }
    return 2 * filled > count;
}

/* By the phase of the cell's wave along each axis. It is not for small spots, whose phase a sloping
 * background would shift. */
static point offset_of_light(const struct basis *basis, const struct image *frame, point centre)
{
    float cell[STEPS * STEPS];
    double complex turns[STEPS], along_a = 0, along_b = 0;
    sample_cell(cell, basis, frame, centre);
    for (int step = 0; step < STEPS; step++)
        turns[step] = cexp(2 * M_PI * I * part_of_cell(step));
    for (int k = 0; k < STEPS * STEPS; k++) {
        along_a += cell[k] * turns[k % STEPS];
        along_b += cell[k] * turns[k / STEPS];
    }
    return (carg(along_a) * basis->a + carg(along_b) * basis->b) / (2 * M_PI);
}

void extended_centre(struct lattice *lattice, const struct image *frame)
{
    if (!fills_its_cells(lattice, frame))
        return;
    for (int pass = 0; pass < PASSES; pass++) {
        for (int k = 0; k < lattice->count; k++)
            lattice->members[k]->at +=
                offset_of_light(&lattice->basis, frame, lattice->members[k]->at) / 2;
        lattice_settle(lattice);
    }
}
