#include "tools/spots/verdict.h"

#include "base/common.h"

#include <math.h>

#define SEED_MEMBERS 3 /* fit any basis, so they prove nothing */
#define LEAST_EVIDENCE 20
#define MISS_EVIDENCE 0.7
#define LEAST_SIGNAL_TO_NOISE 4
#define MOST_PROBES 256

/* Along each axis, in pitches. */
static double scatter(const struct lattice *lattice)
{
    return sqrt(lattice->strain / (2 * (lattice->count - SEED_MEMBERS))) /
           basis_pitch(&lattice->basis);
}

/* The logarithm of how much likelier the members' places are on a lattice than among `rivals`
 * peaks strewn at random. */
static double evidence(const struct lattice *lattice, int rivals)
{
    const struct peaks *peaks = lattice->peaks;
    double frame_area = (double)image_size(&peaks->band) * peaks->binning * peaks->binning;
    double density =
        fmax(rivals / frame_area, 1 / fabs(point_cross(lattice->basis.a, lattice->basis.b)));
    double sigma = fmax(fmax(scatter(lattice), 0.01) * basis_pitch(&lattice->basis), 0.2);
    double each = -log(2 * M_PI * sigma * sigma * density) - 1.2;
    return (lattice->count - SEED_MEMBERS) * each - MISS_EVIDENCE * lattice->misses;
}

/* How far the image typically falls from a spot to this far on both sides of it. */
static double fall(const struct lattice *lattice, const struct image *image, point offset)
{
    int count = LESSER(lattice->count, MOST_PROBES);
    offset /= lattice->peaks->binning;
    for (int k = 0; k < count; k++) {
        const struct peak *member = lattice->members[(size_t)k * lattice->count / count];
        point at = peaks_binned(lattice->peaks, member->at);
        lattice->scratch[k] =
            image_sample(image, at) -
            (image_sample(image, at + offset) + image_sample(image, at - offset)) / 2;
    }
    return values_quantile(lattice->scratch, count, 0.5);
}

struct falls {
    double a, b, diagonal, least, most;
};

/* Half of any step of a lattice ends at one of these three places, or at a site. */
static struct falls falls_halfway(const struct lattice *lattice, const struct image *image)
{
    point a = lattice->basis.a / 2, b = lattice->basis.b / 2;
    struct falls falls = {.a = fall(lattice, image, a),
                          .b = fall(lattice, image, b),
                          .diagonal = fall(lattice, image, point_dot(a, b) > 0 ? a - b : a + b)};
    falls.least = fmin(fmin(falls.a, falls.b), falls.diagonal);
    falls.most = fmax(fmax(falls.a, falls.b), falls.diagonal);
    return falls;
}

/* Along a stripe nothing falls. Where stripes cross, one fall is just the sum of the others. */
static bool is_striped(const struct lattice *lattice, const struct image *image)
{
    struct falls band = falls_halfway(lattice, &lattice->peaks->band);
    struct falls plain = falls_halfway(lattice, image);
    double excess = plain.a + plain.b + plain.diagonal - 2 * plain.most;
    return band.least < LEAST_SIGNAL_TO_NOISE * lattice->peaks->noise ||
           band.least < 0.2 * band.most || excess < 0.2 * plain.least;
}

/* A handful of spots is little evidence. They must be sharp, unlike a pyramid's pupils, well above
 * the noise, on a square or hexagonal lattice, and nearly all that there is. */
static bool is_plain_handful(const struct lattice *lattice, const struct image *image, int rivals)
{
    const struct basis *basis = &lattice->basis;
    bool square = fabs(point_dot(basis->a, basis->b)) < 0.1 * cabs(basis->a) * cabs(basis->b) &&
                  fmax(cabs(basis->a), cabs(basis->b)) < 1.35 * basis_pitch(basis);
    return (square || basis_is_hexagonal(basis)) && lattice->count >= 0.75 * rivals &&
           scatter(lattice) < (lattice->count < 7 ? 0.05 : 0.1) &&
           lattice_strength(lattice, 0) > 2 * LEAST_SIGNAL_TO_NOISE * lattice->peaks->noise &&
           fall(lattice, image, basis->a / 4) > 0.45 * fall(lattice, image, basis->a / 2);
}

static bool spans_a_plane(const struct lattice *lattice)
{
    int off_row = 0, off_column = 0;
    for (int k = 0; k < lattice->count; k++) {
        off_row += lattice->members[k]->j != 0;
        off_column += lattice->members[k]->i != 0;
    }
    return 4 * LESSER(off_row, off_column) > lattice->count;
}

/* The lower quartile makes a finer lattice that takes in the ghosts between the spots lose. */
double verdict_merit(const struct lattice *lattice, const struct image *image, double weakest)
{
    if (lattice->count <= SEED_MEMBERS || basis_pitch(&lattice->basis) < SPOTS_MIN_PITCH ||
        !spans_a_plane(lattice))
        return 0;
    int rivals = peaks_above(lattice->peaks, weakest);
    if (evidence(lattice, rivals) < LEAST_EVIDENCE && !is_plain_handful(lattice, image, rivals))
        return 0;
    return is_striped(lattice, image) ? 0 : lattice->count * lattice_strength(lattice, 0.25);
}
