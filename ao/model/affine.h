/* Maps of the plane that keep lines straight. */
#pragma once

#include "ao/modes/place.h"

/* x' = xx x + xy y + x0, and y' = yx x + yy y + y0 */
struct affine {
    double xx, xy, yx, yy, x0, y0;
};

#define AFFINE_NONE ((struct affine){.xx = 1, .yy = 1})

/* Without the shift. */
static inline struct place affine_turn(struct affine map, struct place place)
{
    return (struct place){map.xx * place.x + map.xy * place.y, map.yx * place.x + map.yy * place.y};
}

static inline struct place affine_apply(struct affine map, struct place place)
{
    place = affine_turn(map, place);
    return (struct place){place.x + map.x0, place.y + map.y0};
}

static inline struct affine affine_transposed(struct affine map)
{
    return (struct affine){map.xx, map.yx, map.xy, map.yy, 0, 0};
}

static inline double affine_determinant(struct affine map)
{
    return map.xx * map.yy - map.xy * map.yx;
}

/* By how much it stretches lengths, on average. */
static inline double affine_scale(struct affine map)
{
    return sqrt(fabs(affine_determinant(map)));
}

/* Turns and magnifies about `from`, which it puts on `to`. */
struct affine affine_similar(double angle, double scale, struct place from, struct place to);

struct affine affine_chain(struct affine first, struct affine second);
struct affine affine_inverse(struct affine map);

/* The nearest map that only turns and flips. */
struct affine affine_orientation(struct affine map);

/* The best map between the pairs of which both are known, with no heed to a few wild ones. Returns
 * their usual miss in the units of `from`, which is infinite if they are too few or in one line. */
double affine_fit(struct affine *map, const struct place *from, const struct place *to, int count);
