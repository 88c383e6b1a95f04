#include "ao/spots/rings.h"

#include "base/core/common.h"

#define SWEEPS 4      /* each way; they drain all but winding paths, which only noise has */
#define DEEP 0.25     /* of a disc's height */
#define LEAST_DEPTH 2 /* times the noise */

/* Lowers each pixel to the level of its neighbours that came before, but not below the ground. */
static void drain(struct image *water, const struct image *ground, int direction)
{
    int width = water->width, height = water->height;
    for (int row = 1; row < height - 1; row++)
        for (int column = 1; column < width - 1; column++) {
            size_t k = (size_t)row * width + column;
            k = direction > 0 ? k : image_size(water) - 1 - k;
            float *at = water->values + k, *before = at - (ptrdiff_t)direction * width;
            float outlet = LESSER(LESSER(at[-direction], *before), LESSER(before[-1], before[1]));
            *at = GREATER(LESSER(*at, outlet), ground->values[k]);
        }
}

bool rings_fill(struct image *filled, const struct image *image)
{
    if (!image_create(filled, image->width, image->height))
        return false;
    float *to = filled->values;
    for (int y = 0; y < image->height; y++)
        for (int x = 0; x < image->width; x++)
            *to++ = image_margin(image, x + I * y) > 0 ? INFINITY : image_at(image, x, y);
    for (int sweep = 0; sweep < SWEEPS; sweep++) {
        drain(filled, image, 1);
        drain(filled, image, -1);
    }
    return true;
}

bool rings_are_members(const struct lattice *lattice, const struct image *filled,
                       const struct image *image)
{
    int deep = 0;
    for (int k = 0; k < lattice->count; k++) {
        point at = lattice->members[k]->at;
        double height = fmax(image_fall(filled, at, lattice->basis.a / 2),
                             image_fall(filled, at, lattice->basis.b / 2));
        deep += image_sample(filled, at) - image_sample(image, at) >
                fmax(DEEP * height, LEAST_DEPTH * lattice->peaks->frame_noise);
    }
    return 2 * deep > lattice->count;
}
