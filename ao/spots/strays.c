#include "ao/spots/strays.h"

#include <math.h>

#define STRAY_SITES 2    /* how far from a full cell a member beyond a gap may lie */
#define FINEST_PITCH 8   /* px; under it, a spot's light cannot be told from its neighbours' */
#define WIDE_ENOUGH 0.25 /* of the spots' light outlasts the median */
#define WIPED_OUT 0.6    /* of the usual share that does */
#define FAINT 0.3        /* of the usual light */

static double usual_light(const struct lattice *lattice, const struct image *image, int reach)
{
    for (int k = 0; k < lattice->count; k++)
        lattice->scratch[k] = image_light(image, lattice->members[k]->at, reach);
    return values_quantile(lattice->scratch, lattice->count, 0.5);
}

/* Where the spots outlast the median, what it wipes out is in doubt, and vouches for no other. */
static void release_hot_pixels(struct lattice *lattice, const struct image *cleaned,
                               const struct image *median)
{
    double pitch = basis_pitch(&lattice->basis);
    int reach = fmax(2, fmin(0.5 * pitch, 2 * lattice->peaks->size_px + 1));
    double before = usual_light(lattice, cleaned, reach),
           after = usual_light(lattice, median, reach);
    if (cleaned == median || pitch < FINEST_PITCH || before <= 0 || after < WIDE_ENOUGH * before)
        return;
    for (int k = 0; k < lattice->count; k++) {
        struct peak *member = lattice->members[k];
        double had = image_light(cleaned, member->at, reach) / before;
        double left = image_light(median, member->at, reach) / after;
        if (left < FAINT && left < WIPED_OUT * had)
            member->taken = false;
    }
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

void strays_drop(struct lattice *lattice, const struct image *cleaned, const struct image *median)
{
    release_hot_pixels(lattice, cleaned, median);
    for (int k = 0; k < lattice->count; k++) {
        const struct peak *member = lattice->members[k];
        bool joined = member->taken && k < lattice->joined && !is_alone(lattice, member);
        lattice->scratch[k] = joined || is_near_full_cell(lattice, member);
    }
    int kept = 0;
    for (int k = 0; k < lattice->count; k++) {
        struct peak *member = lattice->members[k];
        member->taken = lattice->scratch[k] != 0;
        if (member->taken)
            lattice->members[kept++] = member;
    }
    if (kept < lattice->count) {
        lattice->count = kept;
        lattice_settle(lattice);
    }
}
