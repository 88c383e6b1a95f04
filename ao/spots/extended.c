#include "ao/spots/extended.h"

#include "base/core/common.h"

#define CELLS 31          /* that are judged, at most */
#define STEPS 48          /* across one */
#define GAP 0.04          /* of a cell, at least, is dark */
#define BRIGHT 0.65       /* of the way from there to its brightest */
#define LIT 0.3           /* likewise */
#define LEAST_CONTRAST 10 /* times the noise */
#define PASSES 8          /* of half a step each, since a whole one overshoots on the rim */

/* A kind of image, and how to look at it. */
struct kind {
    const struct image *image;
    bool (*fits)(double bright, double lit); /* the parts of a cell that are so */
    bool dark_border;                        /* which then shows the background's slope */
};

static bool fills_its_cell(double bright, double lit)
{
    (void)lit;
    return bright > 0.5;
}

/* Of a Gaussian's lit part, only 0.36 is bright. */
static bool is_disc(double bright, double lit)
{
    return bright > 0.1 && bright > 0.55 * lit;
}

static double part_of_cell(int step)
{
    return (step + 0.5) / STEPS - 0.5;
}

static void remove_slope(float cell[STEPS * STEPS])
{
    double along_a = 0, along_b = 0;
    for (size_t k = 0; k < STEPS; k++) {
        along_a += (cell[k * STEPS + STEPS - 1] - cell[k * STEPS]) / (STEPS - 1);
        along_b += (cell[(size_t)(STEPS - 1) * STEPS + k] - cell[k]) / (STEPS - 1);
    }
    for (int k = 0; k < STEPS * STEPS; k++)
        cell[k] -= along_a * part_of_cell(k % STEPS) + along_b * part_of_cell(k / STEPS);
}

static void sample_cell(float cell[STEPS * STEPS], const struct basis *basis, struct kind kind,
                        point centre)
{
    for (int k = 0; k < STEPS * STEPS; k++)
        cell[k] = image_sample(kind.image, centre + part_of_cell(k % STEPS) * basis->a +
                                               part_of_cell(k / STEPS) * basis->b);
    if (kind.dark_border)
        remove_slope(cell);
}

static double part_above(const float cell[STEPS * STEPS], double level)
{
    int count = 0;
    for (int k = 0; k < STEPS * STEPS; k++)
        count += cell[k] > level;
    return (double)count / (STEPS * STEPS);
}

static bool most_cells_hold(const struct lattice *lattice, struct kind kind)
{
    int count = LESSER(lattice->count, CELLS), fitting = 0;
    for (int k = 0; k < count; k++) {
        float cell[STEPS * STEPS];
        sample_cell(cell, &lattice->basis, kind,
                    lattice->members[(size_t)k * lattice->count / count]->at);
        double dark = values_quantile(cell, COUNT_OF(cell), GAP);
        double range = cell[COUNT_OF(cell) - 1] - dark;
        fitting += range > LEAST_CONTRAST * lattice->peaks->frame_noise &&
                   kind.fits(part_above(cell, dark + BRIGHT * range),
                             part_above(cell, dark + LIT * range));
    }
    return 2 * fitting > count;
}

/* By the phase of the cell's wave along each axis. It is not for small spots, whose phase the
 * background would shift. */
static point offset_of_light(const struct basis *basis, struct kind kind, point centre)
{
    float cell[STEPS * STEPS];
    double complex turns[STEPS], along_a = 0, along_b = 0;
    sample_cell(cell, basis, kind, centre);
    for (int step = 0; step < STEPS; step++)
        turns[step] = cexp(2 * M_PI * I * part_of_cell(step));
    for (int k = 0; k < STEPS * STEPS; k++) {
        along_a += cell[k] * turns[k % STEPS];
        along_b += cell[k] * turns[k / STEPS];
    }
    return (carg(along_a) * basis->a + carg(along_b) * basis->b) / (2 * M_PI);
}

static bool centre(struct lattice *lattice, struct kind kind)
{
    if (!most_cells_hold(lattice, kind))
        return false;
    for (int pass = 0; pass < PASSES; pass++) {
        for (int k = 0; k < lattice->count; k++)
            lattice->members[k]->at +=
                offset_of_light(&lattice->basis, kind, lattice->members[k]->at) / 2;
        lattice_settle(lattice);
    }
    return true;
}

/* Cleaning closes the thin gaps between images that fill their cells. */
void extended_centre(struct lattice *lattice, const struct image *frame,
                     const struct image *cleaned)
{
    if (!centre(lattice, (struct kind){frame, fills_its_cell, false}))
        centre(lattice, (struct kind){cleaned, is_disc, true});
}
