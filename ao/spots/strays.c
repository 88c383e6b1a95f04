#include "ao/spots/strays.h"

#include "base/core/common.h"

#include <math.h>

#define STRAY_SITES 2    /* how far from a full cell a member beyond a gap may lie */
#define FINEST_PITCH 8   /* px; under it, a spot's light cannot be told from its neighbours' */
#define WIDE_ENOUGH 0.25 /* of the spots' light outlasts the median */
#define WIPED_OUT 0.6    /* of the usual share that does */
#define FAINT 0.3        /* of the usual spot's light */
#define SURE 0.5         /* likewise */
#define BRIGHT 0.9       /* quantile: most members may be strays */
#define CLIMBS 4
#define MANY 0.2 /* of the members */

/* Standard deviations of the empty chip, after the median. */
#define SEEN 4    /* spots that are lower cannot be told from strays */
#define CERTAIN 6 /* no stray is higher, though warm pixels give the noise a tail */
#define PLAIN 10  /* spots that are higher can all be found there */

#define SMALLEST_PX 1.2 /* the size of a spot after the median */

/* A mean that is weighted like a spot, over its surroundings. A plain sum would be mostly noise. */
static double height_at(const struct lattice *lattice, const struct image *image, point at)
{
    double size_px = fmax(lattice->peaks->size_px, SMALLEST_PX), sum = 0, weights = 0;
    for (int k = 0; k < 25; k++) {
        int i = k % 5 - 2, j = k / 5 - 2;
        point step = 0.8 * (i + I * j);
        double weight = exp(-point_dot(step, step) / 2);
        sum += weight * image_sample(image, at + size_px * step);
        weights += weight;
    }
    double radius = fmin(0.5 * basis_pitch(&lattice->basis), 5 * size_px);
    float around[16];
    for (size_t k = 0; k < COUNT_OF(around); k++)
        around[k] = image_sample(image, at + radius * cexp(I * M_PI * k / 8));
    return sum / weights - values_quantile(around, COUNT_OF(around), 0.5);
}

/* Over the members, each moved by the offset. */
static double height_quantile(const struct lattice *lattice, const struct image *image,
                              point offset, double fraction)
{
    for (int k = 0; k < lattice->count; k++)
        lattice->scratch[k] = height_at(lattice, image, lattice->members[k]->at + offset);
    return values_quantile(lattice->scratch, lattice->count, fraction);
}

static double noise_between_sites(const struct lattice *lattice, const struct image *image)
{
    point offset = (lattice->basis.a + lattice->basis.b) / 2;
    double high = height_quantile(lattice, image, offset, 0.84);
    return (high - height_quantile(lattice, image, offset, 0.16)) / 2;
}

/* Keeps the members that have a mark in the scratch. */
static void keep_marked(struct lattice *lattice)
{
    int kept = 0, joined = 0;
    for (int k = 0; k < lattice->count; k++) {
        lattice->members[k]->taken &= lattice->scratch[k] != 0;
        if (lattice->scratch[k] != 0)
            lattice->members[kept++] = lattice->members[k];
        joined = k < lattice->joined ? kept : joined;
    }
    lattice->count = kept;
    lattice->joined = joined;
}

static void take_all(struct lattice *lattice)
{
    for (int k = 0; k < lattice->count; k++)
        lattice->members[k]->taken = true;
}

/* Takes only the members that the median leaves about as high as the usual spot, and returns that
 * height. Strays may far outnumber the spots, so it climbs to the middle of the high ones. */
static double take_sure_members(struct lattice *lattice, const struct image *median)
{
    double usual = height_quantile(lattice, median, 0, BRIGHT); /* which sorts the scratch */
    for (int pass = 0; pass < CLIMBS; pass++) {
        int first = 0;
        while (first < lattice->count - 1 && lattice->scratch[first] < SURE * usual)
            first++;
        usual = lattice->scratch[(first + lattice->count) / 2];
    }
    for (int k = 0; k < lattice->count; k++)
        lattice->members[k]->taken =
            height_at(lattice, median, lattice->members[k]->at) >= SURE * usual;
    return usual;
}

static double height_of_taken(const struct lattice *lattice, const struct image *image)
{
    int count = 0;
    for (int k = 0; k < lattice->count; k++)
        if (lattice->members[k]->taken)
            lattice->scratch[count++] = height_at(lattice, image, lattice->members[k]->at);
    return values_quantile(lattice->scratch, count, 0.5);
}

/* Where the spots outlast the median, a member that it leaves nearer to noise than to a spot is
 * none. One that it harms more than the rest is in doubt, and vouches for no other. Returns as
 * strays_drop() does. */
static bool weed_hot_pixels(struct lattice *lattice, const struct image *cleaned,
                            const struct image *median)
{
    double pitch = basis_pitch(&lattice->basis), noise = noise_between_sites(lattice, median);
    double after = take_sure_members(lattice, median), before = height_of_taken(lattice, cleaned);
    if (pitch < FINEST_PITCH || before <= 0 || after < WIDE_ENOUGH * before) {
        take_all(lattice);
        return false;
    }
    lattice_settle(lattice); /* strays draw the sites away from the spots */
    /* Bright spots' wings pass for noise between them, but no mean is noisier than a pixel. */
    double least = fmin(SURE * after, CERTAIN * fmin(noise, lattice->peaks->frame_noise));
    int count = lattice->count;
    for (int k = 0; k < count; k++) {
        struct peak *member = lattice->members[k];
        /* A hot pixel beside a spot may have been taken in its place. */
        point site = basis_site(&lattice->basis, member->i, member->j);
        site = cabs(site - member->at) < 0.5 * pitch ? site : member->at;
        double left =
            fmax(height_at(lattice, median, member->at), height_at(lattice, median, site));
        double had = height_at(lattice, cleaned, member->at) / before;
        lattice->scratch[k] = after < SEEN * noise || left >= least;
        member->taken = left >= after * fmin(FAINT, WIPED_OUT * had);
    }
    keep_marked(lattice);
    return after > PLAIN * noise && lattice->count < (1 - MANY) * count;
}

static bool is_corner_of_full_cell(const struct lattice *lattice, const struct peak *member)
{
    for (int k = 0; k < 4; k++) {
        int di = k & 1 ? 1 : -1, dj = k & 2 ? 1 : -1;
        if (lattice_neighbour(lattice, member, di, 0) &&
            lattice_neighbour(lattice, member, 0, dj) && lattice_neighbour(lattice, member, di, dj))
            return true;
    }
    return false;
}

static bool is_alone(const struct lattice *lattice, const struct peak *member)
{
    return !lattice_neighbour(lattice, member, 1, 0) &&
           !lattice_neighbour(lattice, member, -1, 0) &&
           !lattice_neighbour(lattice, member, 0, 1) && !lattice_neighbour(lattice, member, 0, -1);
}

/* Hot pixels seldom fill the four corners of a cell, as any piece of a pupil does. */
static bool is_near_full_cell(const struct lattice *lattice, const struct peak *member)
{
    bool near = member->taken && is_corner_of_full_cell(lattice, member);
    int reach = near || !member->taken || is_alone(lattice, member) ? 1 : STRAY_SITES;
    for (int dj = -reach; !near && dj <= reach; dj++)
        for (int di = -reach; !near && di <= reach; di++) {
            const struct peak *other = lattice_neighbour(lattice, member, di, dj);
            near = other && is_corner_of_full_cell(lattice, other);
        }
    return near;
}

bool strays_drop(struct lattice *lattice, const struct image *cleaned, const struct image *median)
{
    bool misled = weed_hot_pixels(lattice, cleaned, median);
    for (int k = 0; k < lattice->count; k++) {
        const struct peak *member = lattice->members[k];
        bool joined = member->taken && k < lattice->joined && !is_alone(lattice, member);
        lattice->scratch[k] = joined || is_near_full_cell(lattice, member);
    }
    keep_marked(lattice);
    take_all(lattice);
    lattice_settle(lattice);
    return misled;
}
