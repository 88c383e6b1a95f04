#include "ao/model/sites.h"

#include <complex.h>

#define LEAST_ORDER 0.5 /* of the directions to neighbours, for a lattice */
#define MOST_OFF_SITE 0.3
#define FIRST_RADIUS 2.1 /* pitches; the lattice is fitted outwards, so that no error builds up */
#define GROWTH 1.4

struct search {
    struct place *grid;
    struct lattice_steps *lattice;
    const struct place *seen;
    int count;
};

/* Fills in the lattice's steps, and returns its map to pixels about the middle place. */
static struct affine find_lattice(const struct search *search, double nearest)
{
    const struct place *seen = search->seen;
    int count = search->count, pairs = 0;
    int central = actuator_positions_nearest(seen, count, actuator_positions_middle(seen, count));
    double complex square = 0, hexagonal = 0;
    double sum = 0;
    for (int i = 0; i < count; i++)
        for (int other = 0; other < i; other++) {
            double distance = place_distance(seen[i], seen[other]);
            if (!(distance > nearest / NEIGHBOUR_PITCHES && distance < nearest * NEIGHBOUR_PITCHES))
                continue;
            double angle = atan2(seen[i].y - seen[other].y, seen[i].x - seen[other].x);
            square += cexp(4 * I * angle);
            hexagonal += cexp(6 * I * angle);
            sum += distance;
            pairs++;
        }
    int sides = cabs(square) >= cabs(hexagonal) ? 4 : 6;
    double complex order = sides == 4 ? square : hexagonal;
    search->lattice->count = cabs(order) > LEAST_ORDER * pairs ? sides : 0;
    for (int i = 0; i < search->lattice->count; i++)
        search->lattice->steps[i] =
            (struct place){cos(2 * M_PI * i / sides), sin(2 * M_PI * i / sides)};
    return affine_similar(carg(order) / sides, sum / pairs, ORIGIN, seen[GREATER(central, 0)]);
}

/* Returns whether any lie beyond the radius. */
static bool snap(const struct search *search, struct affine to_pixels, double radius)
{
    const struct place *steps = search->lattice->steps;
    struct affine basis = {steps[0].x, steps[1].x, steps[0].y, steps[1].y, 0, 0};
    struct affine to_grid = affine_inverse(to_pixels);
    bool more = false;
    for (int i = 0; i < search->count; i++) {
        struct place at = affine_apply(to_grid, search->seen[i]),
                     whole = affine_apply(affine_inverse(basis), at);
        struct place site = affine_apply(basis, (struct place){round(whole.x), round(whole.y)});
        bool beyond = place_length(at) > radius;
        more |= beyond;
        search->grid[i] =
            !beyond && place_distance(at, site) < MOST_OFF_SITE ? site : PLACE_UNKNOWN;
    }
    return more;
}

static bool snap_outwards(const struct search *search, struct affine to_pixels)
{
    for (int round = 0; snap(search, to_pixels, FIRST_RADIUS * pow(GROWTH, round)) && round < 20;
         round++)
        affine_fit(&to_pixels, search->grid, search->seen, search->count);
    return actuator_positions_count_known(search->grid, search->count) >
           0.6 * actuator_positions_count_known(search->seen, search->count);
}

bool sites_find(struct place *grid, struct lattice_steps *lattice, const struct place *seen,
                int count, struct error *error)
{
    const struct search search = {grid, lattice, seen, count};
    double nearest;
    if (!actuator_positions_pitch(seen, count, &nearest, error))
        return false;
    struct affine to_pixels = find_lattice(&search, nearest);
    if (lattice->count && snap_outwards(&search, to_pixels))
        return true;
    lattice->count = 0;
    for (int i = 0; i < count; i++)
        grid[i] = affine_apply(affine_inverse(to_pixels), seen[i]);
    return true;
}
