#include "ao/spots/lattice_check.h"

#include "base/core/common.h"

#include <math.h>

#define SEED_MEMBERS 3 /* fit any basis, so they prove nothing */
#define LEAST_EVIDENCE 20
#define MISS_EVIDENCE 0.7
#define LEAST_SIGNAL_TO_NOISE 4
#define PROBES 255
#define FINEST_IN_BAND 3 /* spot sizes; what is finer is a moire of fringes with the binning */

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

/* Places on the members, `radius` sizes from their centres, so that a few give many pixels. */
static point probe(const struct lattice *lattice, int k, double radius)
{
    return lattice->members[(size_t)k * lattice->count / PROBES]->at +
           radius * lattice->peaks->size_px * cexp(2.4 * I * k);
}

static double fall_in_frame(const struct lattice *lattice, const struct image *frame, point offset)
{
    float falls[PROBES];
    for (int k = 0; k < PROBES; k++)
        falls[k] = image_fall(frame, probe(lattice, k, 0.2), offset);
    return values_quantile(falls, PROBES, 0.5);
}

static double fall_in_band(const struct lattice *lattice, point offset)
{
    const struct peaks *peaks = lattice->peaks;
    float falls[PROBES];
    for (int k = 0; k < PROBES; k++)
        falls[k] = image_fall(&peaks->band, peaks_binned(peaks, probe(lattice, k, 0)),
                              offset / peaks->binning);
    return values_quantile(falls, PROBES, 0.5);
}

/* Along a stripe nothing falls. Half of any step ends at one of these three places, or at a site.
 */
static bool is_striped(const struct lattice *lattice)
{
    point a = lattice->basis.a / 2, b = lattice->basis.b / 2;
    float falls[] = {fall_in_band(lattice, a), fall_in_band(lattice, b),
                     fall_in_band(lattice, point_dot(a, b) > 0 ? a - b : a + b)};
    double least = values_quantile(falls, COUNT_OF(falls), 0);
    return least < LEAST_SIGNAL_TO_NOISE * lattice->peaks->noise || least < 0.2 * falls[2];
}

/* Where stripes along `u` and `v` cross, the fall along the diagonal is the sum of the two. */
static double excess_over_plaid(const struct lattice *lattice, const struct image *frame, point u,
                                point v, double radius)
{
    float excesses[PROBES];
    for (int k = 0; k < PROBES; k++) {
        point at = probe(lattice, k, radius);
        excesses[k] = image_fall(frame, at, u) + image_fall(frame, at, v) -
                      (image_fall(frame, at, u + v) + image_fall(frame, at, u - v)) / 2;
    }
    return values_quantile(excesses, PROBES, 0.5);
}

/* The second look is for spots that are out of focus, and hollow. */
static bool is_plaid(const struct lattice *lattice, const struct image *frame, point u, point v)
{
    double fall = fmax(fall_in_frame(lattice, frame, u), fall_in_frame(lattice, frame, v));
    double least = fmax(fmax(0.4 * lattice_strength(lattice, 0.5), 0.08 * fall),
                        0.8 * lattice->peaks->frame_noise);
    return excess_over_plaid(lattice, frame, u, v, 0.5) < least &&
           excess_over_plaid(lattice, frame, u, v, 1.2) < least;
}

static bool is_made_of_lines(const struct lattice *lattice, const struct image *frame)
{
    double half = basis_pitch(&lattice->basis) / 2;
    return is_striped(lattice) || is_plaid(lattice, frame, half, I * half) ||
           is_plaid(lattice, frame, lattice->basis.a / 2, lattice->basis.b / 2);
}

/* Whether spots as good as the members lie a half or a third of the way between most of them. */
static bool skips_spots(const struct lattice *lattice)
{
    point a = lattice->basis.a, b = lattice->basis.b;
    const point parts[] = {a / 2, b / 2, (a + b) / 2, a / 3, b / 3, (a + b) / 3, (a - b) / 3};
    double radius = 0.1 * basis_pitch(&lattice->basis),
           good = 0.65 * lattice_strength(lattice, 0.5);
    for (size_t part = 0; part < COUNT_OF(parts); part++) {
        int found = 0;
        for (int k = 0; k < PROBES; k++)
            found += !!peaks_near(lattice->peaks, probe(lattice, k, 0) + parts[part], radius, good);
        if (found > PROBES / 2)
            return true;
    }
    return false;
}

/* A handful of spots is little evidence. They must be sharp, unlike a pyramid's pupils, well above
 * the noise, on a square or hexagonal lattice, and nearly all that there is. */
static bool is_plain_handful(const struct lattice *lattice, const struct image *frame, int rivals)
{
    const struct basis *basis = &lattice->basis;
    bool square = fabs(point_dot(basis->a, basis->b)) < 0.1 * cabs(basis->a) * cabs(basis->b) &&
                  fmax(cabs(basis->a), cabs(basis->b)) < 1.35 * basis_pitch(basis);
    return (square || basis_is_hexagonal(basis)) && lattice->count >= 0.75 * rivals &&
           scatter(lattice) < (lattice->count < 7 ? 0.05 : 0.1) &&
           lattice_strength(lattice, 0) > 2 * LEAST_SIGNAL_TO_NOISE * lattice->peaks->noise &&
           fall_in_frame(lattice, frame, basis->a / 5) >
               0.3 * fall_in_frame(lattice, frame, basis->a / 2);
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

bool lattice_check(const struct lattice *lattice, const struct image *frame, double weakest)
{
    double finest = fmax(SPOTS_MIN_PITCH, FINEST_IN_BAND * lattice->peaks->size_px);
    if (lattice->count <= SEED_MEMBERS || basis_pitch(&lattice->basis) < finest ||
        !spans_a_plane(lattice))
        return false;
    int rivals = peaks_above(lattice->peaks, weakest);
    bool proven =
        lattice->links > 2.2 * lattice->count && evidence(lattice, rivals) > LEAST_EVIDENCE;
    return (proven || is_plain_handful(lattice, frame, rivals)) && !skips_spots(lattice) &&
           !is_made_of_lines(lattice, frame);
}
