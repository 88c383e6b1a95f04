/* Peaks alone can mislead: an extended source has some at each corner of its image, and uneven
 * light makes a lattice of the brighter spots. The frame's wave at the lattice's period tells. */
#include "ao/spots/lattice_score.h"

#include "base/core/common.h"

#define CELLS 127     /* that are sampled, at most */
#define MOST_STEPS 32 /* across one */
#define MOST_PARTS 10 /* of one image; more are spots on the segments of a pupil */
#define CLEARLY_MORE 1.25

/* The lower quartile makes a finer lattice that takes in the ghosts between the spots lose, and
 * the noise a band that is too fine for them. */
static double sum_peaks(const struct lattice *lattice, double lower_quartile)
{
    double sum = 0;
    for (int k = 0; k < lattice->count; k++)
        sum += fmin(lattice->members[k]->strength, lower_quartile) - 2.5 * lattice->peaks->noise;
    return sum;
}

/* Along each axis, times its pitch: thin gaps between images make as large a wave at half the true
 * period, but nothing makes one at twice that period. Fringes make one along a single axis. */
static double wave_in_cell(const struct basis *basis, const struct image *frame, point centre)
{
    double a = cabs(basis->a), b = cabs(basis->b), along_a = 0, along_b = 0;
    double places[MOST_STEPS], waves[MOST_STEPS];
    int steps = (int)fmin(ceil(fmax(a, b)), MOST_STEPS);
    for (int i = 0; i < steps; i++) {
        places[i] = (i + 0.5) / steps - 0.5;
        waves[i] = cos(2 * M_PI * places[i]);
    }
    for (int j = 0; j < steps; j++)
        for (int i = 0; i < steps; i++) {
            double value =
                image_sample(frame, centre + places[i] * basis->a + places[j] * basis->b);
            along_a += waves[i] * value;
            along_b += waves[j] * value;
        }
    return fmin(a * along_a, b * along_b) / (steps * steps);
}

struct lattice_score lattice_score(const struct lattice *lattice, const struct image *frame,
                                   double lower_quartile)
{
    float waves[CELLS];
    int count = LESSER(lattice->count, CELLS);
    for (int k = 0; k < count; k++)
        waves[k] = wave_in_cell(&lattice->basis, frame,
                                lattice->members[(size_t)k * lattice->count / count]->at);
    double cell = fabs(point_cross(lattice->basis.a, lattice->basis.b)),
           area = cell * lattice->count;
    double median = values_quantile(waves, count, 0.5);
    double spread = waves[3 * count / 4] - waves[count / 4];
    return (struct lattice_score){sum_peaks(lattice, lower_quartile), area * median,
                                  area * spread / sqrt(count), cell, area};
}

/* A small patch of a lattice may be made of hot pixels. */
static bool has_clearly_more_wave(struct lattice_score one, struct lattice_score other)
{
    return one.cell_px2 < MOST_PARTS * other.cell_px2 && 4 * one.area_px2 > other.area_px2 &&
           one.wave - 2 * one.wave_error > CLEARLY_MORE * fmax(other.wave + other.wave_error, 0);
}

bool lattice_score_beats(struct lattice_score one, struct lattice_score other)
{
    if (one.peaks <= 0 || other.peaks <= 0)
        return one.peaks > 0;
    return has_clearly_more_wave(one, other) ||
           (one.peaks > other.peaks && !has_clearly_more_wave(other, one));
}
