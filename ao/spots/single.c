/* A tip-tilt sensor's spot: one compact, round peak, and nothing else in the frame. */
#include "ao/spots/defects.h"
#include "ao/spots/spot_map.h"
#include "base/core/common.h"

#include <stdlib.h>

#define LEAST_HEIGHT 8 /* times the noise */
#define RIVAL 0.3      /* of the height, for another peak to count */
#define HALO 2.5       /* widths, within which all belongs to the spot */
#define MOST_ELONGATION 3
#define BOX_WIDTHS 6
#define LEAST_BOX 16 /* px */

struct blob {
    double ground, height;
    point at;
    double width; /* at half height */
    double elongation;
};

/* From the pixels above half of the highest. */
static struct blob measure(const struct image *image)
{
    struct blob blob = {.ground = image_quantile(image, 0.25)};
    for (size_t i = 0; i < image_size(image); i++)
        blob.height = fmax(blob.height, image->values[i] - blob.ground);
    double count = 0, total = 0, squares = 0;
    point sum = 0, stretch = 0;
    for (int y = 0; y < image->height; y++)
        for (int x = 0; x < image->width; x++) {
            double light = fmax(image_at(image, x, y) - blob.ground - blob.height / 2, 0);
            point at = x + I * y;
            count += light > 0;
            total += light;
            sum += light * at;
            squares += light * point_dot(at, at);
            stretch += light * at * at;
        }
    blob.at = sum / total;
    blob.width = 2 * sqrt(count / M_PI);
    double spread =
        squares / total - point_dot(blob.at, blob.at) + 1.0 / 6; /* with a pixel's own */
    double uneven = cabs(stretch / total - blob.at * blob.at);
    blob.elongation = sqrt((spread + uneven) / (spread - uneven));
    return blob;
}

static bool stands_alone(const struct blob *blob, const struct image *image)
{
    for (int y = 0; y < image->height; y++)
        for (int x = 0; x < image->width; x++)
            if (image_at(image, x, y) > blob->ground + RIVAL * blob->height &&
                cabs(x + I * y - blob->at) > HALO * blob->width)
                return false;
    return image_margin(image, blob->at) > blob->width &&
           3 * blob->width < LESSER(image->width, image->height);
}

static bool place_box(struct spot_map *map, const struct blob *blob, const struct image *frame,
                      struct error *error)
{
    map->spots = malloc(sizeof *map->spots);
    map->boxes = malloc(sizeof *map->boxes);
    if (!map->spots || !map->boxes)
        return error_no_memory(error);
    int side = (int)fmin(fmax(BOX_WIDTHS * blob->width, LEAST_BOX),
                         2 * image_margin(frame, blob->at) + 1.5);
    point corner = point_round(blob->at - (1 + I) * (side - 1) / 2);
    *map->boxes =
        (struct box){clamp_index((int)creal(corner), frame->width - side + 1),
                     clamp_index((int)cimag(corner), frame->height - side + 1), side, side};
    *map->spots = (struct spot){.at = blob->at, .site = blob->at, .light = 1, .boxed = true};
    map->spot_count = map->box_count = 1;
    map->basis = (struct basis){blob->at, side, I * side};
    return true;
}

bool spots_find_single(struct spot_map *map, const struct image *frame, struct error *error)
{
    struct image median;
    if (!defects_median(&median, frame))
        return error_no_memory(error);
    struct blob blob = measure(&median);
    double noise = image_noise(frame);
    bool found = blob.height > LEAST_HEIGHT * noise && blob.elongation < MOST_ELONGATION &&
                 stands_alone(&blob, &median);
    free(median.values);
    map->signal_to_noise = blob.height / noise;
    return found && place_box(map, &blob, frame, error);
}
