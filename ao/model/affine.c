#include "ao/model/affine.h"

#define ROUNDS 8
#define WILD 2.0        /* a pair this many times the usual miss away has half a say */
#define LEAST_AREA 1e-3 /* of the spread's square, or the places are in one line */

struct affine affine_similar(double angle, double scale, struct place from, struct place to)
{
    struct affine map = {
        scale * cos(angle), -scale * sin(angle), scale * sin(angle), scale * cos(angle), 0, 0};
    struct place moved = affine_turn(map, from);
    map.x0 = to.x - moved.x;
    map.y0 = to.y - moved.y;
    return map;
}

struct affine affine_chain(struct affine first, struct affine second)
{
    struct place x = affine_turn(second, (struct place){first.xx, first.yx});
    struct place y = affine_turn(second, (struct place){first.xy, first.yy});
    struct place origin = affine_apply(second, (struct place){first.x0, first.y0});
    return (struct affine){x.x, y.x, x.y, y.y, origin.x, origin.y};
}

struct affine affine_inverse(struct affine map)
{
    double d = affine_determinant(map);
    struct affine inverse = {map.yy / d, -map.xy / d, -map.yx / d, map.xx / d, 0, 0};
    return affine_chain(affine_similar(0, 1, (struct place){map.x0, map.y0}, ORIGIN), inverse);
}

struct affine affine_orientation(struct affine map)
{
    double side = affine_determinant(map) < 0 ? -1 : 1;
    double angle = atan2(map.yx - side * map.xy, map.xx + side * map.yy);
    return affine_chain((struct affine){.xx = 1, .yy = side},
                        affine_similar(angle, 1, ORIGIN, ORIGIN));
}

struct pairs {
    const struct place *from, *to;
    int count;
    struct affine map;
    double usual; /* miss of that map; infinite before there is one */
};

static double miss_of(const struct pairs *pairs, int i)
{
    return place_distance(affine_apply(pairs->map, pairs->from[i]), pairs->to[i]);
}

static double weight_of(const struct pairs *pairs, int i)
{
    double miss = miss_of(pairs, i) / (WILD * pairs->usual);
    return isnan(miss) ? 0 : 1 / (1 + miss * miss * miss * miss);
}

static void add_product(struct affine *sum, double weight, struct place a, struct place b)
{
    sum->xx += weight * a.x * b.x;
    sum->xy += weight * a.x * b.y;
    sum->yx += weight * a.y * b.x;
    sum->yy += weight * a.y * b.y;
}

static bool refit(struct pairs *pairs)
{
    struct affine spread = {0}, cross = {0};
    struct place from = {0}, to = {0};
    double total = 0;
    for (int i = 0; i < pairs->count; i++) {
        double weight = weight_of(pairs, i);
        if (weight == 0)
            continue;
        add_product(&spread, weight, pairs->from[i], pairs->from[i]);
        add_product(&cross, weight, pairs->to[i], pairs->from[i]);
        from = place_step(from, weight, pairs->from[i]);
        to = place_step(to, weight, pairs->to[i]);
        total += weight;
    }
    add_product(&spread, -1 / total, from, from);
    add_product(&cross, -1 / total, to, from);
    if (!(affine_determinant(spread) > LEAST_AREA * pow(spread.xx + spread.yy, 2)))
        return false;
    cross.x0 = to.x / total;
    cross.y0 = to.y / total;
    struct affine centring = affine_similar(0, 1, place_step(ORIGIN, 1 / total, from), ORIGIN);
    pairs->map = affine_chain(affine_chain(centring, affine_inverse(spread)), cross);
    return true;
}

/* The geometric mean of the misses, which a few wild ones hardly move. */
static double usual_miss(const struct pairs *pairs)
{
    double sum = 0, floor = 1e-3 * affine_scale(pairs->map);
    int count = 0;
    for (int i = 0; i < pairs->count; i++)
        if (!isnan(miss_of(pairs, i))) {
            sum += log(miss_of(pairs, i) + floor);
            count++;
        }
    return exp(sum / count);
}

double affine_fit(struct affine *map, const struct place *from, const struct place *to, int count)
{
    struct pairs pairs = {from, to, count, .usual = INFINITY};
    for (int round = 0; round < ROUNDS; round++) {
        if (!refit(&pairs))
            return INFINITY;
        pairs.usual = usual_miss(&pairs);
    }
    *map = pairs.map;
    return pairs.usual / affine_scale(pairs.map);
}
