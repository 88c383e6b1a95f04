#include "ao/estimate/dark.h"

#include "ao/linalg/floats.h"
#include "base/core/common.h"
#include "base/core/quantile.h"

#include <stdlib.h>

#define HOT_EXCESS 8    /* over its neighbours, in units of the noise or the fixed pattern */
#define NOISY_EXCESS 5  /* a pixel's rms over the usual one */
#define NOISY_FRAMES 10 /* fewer do not tell a pixel's own noise */
#define LEAST_NOISE 0.3 /* counts: that of rounding */

static bool find_medians(struct dark *found, struct error *error)
{
    double *values = calloc(pixel_count(found->pixels), sizeof *values);
    if (!values)
        return error_no_memory(error);
    found->usual_noise = pixels_median_noise(found->pixels, values);
    for (size_t i = 0; i < pixel_count(found->pixels); i++)
        values[i] =
            fabs(pixel_at(found->pixels, i)->mean - pixel_at(found->pixels, i ? i - 1 : 0)->mean);
    found->roughness = quantile(values, pixel_count(found->pixels), 0.5);
    free(values);
    return true;
}

/* Above all its neighbours but one, so that neither a slope nor a bright column counts. */
static bool is_hot(const struct dark *found, size_t index)
{
    int width = found->pixels->width, height = found->pixels->height;
    int x = (int)(index % width), y = (int)(index / width), alike = 0, neighbours = 0;
    double scale = fmax(found->usual_noise, found->roughness);
    double least =
        pixel_at(found->pixels, index)->mean - HOT_EXCESS * (scale ? scale : LEAST_NOISE);
    for (int row = GREATER(y - 1, 0); row <= LESSER(y + 1, height - 1); row++)
        for (int column = GREATER(x - 1, 0); column <= LESSER(x + 1, width - 1); column++) {
            const struct running_stats *other =
                pixel_at(found->pixels, (size_t)row * width + column);
            neighbours += row != y || column != x;
            alike += (row != y || column != x) && (!other->count || other->mean >= least);
        }
    return neighbours && alike <= (neighbours == 8);
}

static bool is_noisy(const struct dark *found, const struct running_stats *pixel)
{
    double usual = found->usual_noise ? found->usual_noise : LEAST_NOISE;
    return pixel->count >= NOISY_FRAMES &&
           sqrt(running_stats_variance(pixel)) > NOISY_EXCESS * usual;
}

static void inspect_pixel(struct dark *found, size_t index)
{
    const struct running_stats *pixel = pixel_at(found->pixels, index);
    int *fault = !pixel->count            ? &found->blind
                 : is_hot(found, index)   ? &found->hot
                 : is_noisy(found, pixel) ? &found->noisy
                                          : NULL;
    found->mean.values[index] = (float)pixel->mean;
    found->bad.values[index] = fault ? 1 : 0;
    if (fault)
        ++*fault;
    else
        running_stats_add(&found->variance, running_stats_variance(pixel));
    if (pixel->count) {
        running_stats_add(&found->level, pixel->mean);
        found->highest = fmax(found->highest, pixel->mean);
    }
}

bool dark_estimate(struct dark *found, const struct pixel_statistics *pixels, struct error *error)
{
    *found = (struct dark){pixels, .highest = -INFINITY};
    if (!floats_zeros(&found->mean, pixels->height, pixels->width, error) ||
        !floats_zeros(&found->bad, pixels->height, pixels->width, error) ||
        !find_medians(found, error))
        return false;
    for (size_t i = 0; i < pixel_count(pixels); i++)
        inspect_pixel(found, i);
    found->noise = sqrt(found->variance.mean);
    return found->level.count ||
           error_runtime(error, "no pixel had a finite value; check the camera");
}

void dark_free(struct dark *found)
{
    array_free(&found->mean);
    array_free(&found->bad);
}
