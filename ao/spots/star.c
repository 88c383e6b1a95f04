#include "ao/spots/star.h"

#include "base/core/common.h"

#define CORE 1.5      /* its reach, in pitches */
#define OUTSHINES 0.4 /* the members' height, if the core's light were spread over the lattice */
#define TOWERS 3      /* times their height, above them */

static point middle_of(const struct lattice *lattice)
{
    point sum = 0;
    for (int k = 0; k < lattice->count; k++)
        sum += lattice->members[k]->at;
    return sum / lattice->count;
}

static double radius_of(const struct lattice *lattice, point middle)
{
    for (int k = 0; k < lattice->count; k++)
        lattice->scratch[k] = cabs(lattice->members[k]->at - middle);
    return values_quantile(lattice->scratch, lattice->count, 0.75);
}

static double typical_value(const struct lattice *lattice, const struct image *image)
{
    for (int k = 0; k < lattice->count; k++)
        lattice->scratch[k] = image_sample(image, lattice->members[k]->at);
    return values_quantile(lattice->scratch, lattice->count, 0.5);
}

static point brightest_near(const struct image *image, point at, double reach)
{
    point best = at;
    for (int y = -(int)reach; y <= reach; y++)
        for (int x = -(int)reach; x <= reach; x++) {
            point place = point_round(at) + x + I * y;
            if (image_margin(image, place) >= 0 &&
                image_sample(image, place) > image_sample(image, best))
                best = place;
        }
    return best;
}

/* A saturated core is no higher than its first lobes, but 2 x 2 spots have a gap there. */
static bool is_saturated_between(const struct lattice *lattice, const struct image *image,
                                 point middle)
{
    return lattice->count == 4 &&
           image_sample(image, point_round(middle)) >= image_quantile(image, 1);
}

bool star_explains(const struct lattice *lattice, const struct image *image)
{
    point middle = middle_of(lattice);
    double radius = radius_of(lattice, middle), typical = typical_value(lattice, image);
    double height = fmax(typical - image_quantile(image, 0.1), lattice_strength(lattice, 0.5));
    point core = brightest_near(image, middle, radius / 2);
    double light = image_light(image, core, (int)(CORE * basis_pitch(&lattice->basis)));
    bool towers = image_sample(image, core) > typical + TOWERS * height;
    return light > OUTSHINES * height * M_PI * radius * radius &&
           (towers || is_saturated_between(lattice, image, middle));
}
