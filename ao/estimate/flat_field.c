#include "ao/estimate/flat_field.h"

#include "base/core/quantile.h"

#include <stdlib.h>

#define LEAST_SNR 3    /* of the usual pixel in one frame */
#define DEAD_BELOW 0.3 /* of the usual response */
#define MOST_DEAD 0.2  /* of the pixels */
#define MOST_SATURATED 0.01

static bool find_light(struct flat_field *flat, const struct pixel_statistics *pixels,
                       double saturation, struct error *error)
{
    size_t count = pixel_count(pixels), saturated = 0;
    double *values = calloc(count, sizeof *values);
    if (!values)
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        const struct running_stats *pixel = pixel_at(pixels, i);
        values[i] = flat->gains[i] = pixel->count ? pixel->mean - flat->gains[i] : 0;
        saturated += pixel_is_saturated(pixel, saturation);
    }
    flat->level = quantile(values, count, 0.5);
    flat->noise = pixels_median_noise(pixels, values);
    free(values);
    if (saturated > MOST_SATURATED * count)
        return error_runtime(error, "%zu pixels are saturated; dim the light", saturated);
    return flat->level > LEAST_SNR * flat->noise ||
           error_runtime(error, "most pixels have no light; a flat field needs even light on the "
                                "whole detector, at about half of its range");
}

/* A dead pixel gets 0, since a large factor would only raise its noise. */
static bool invert(struct flat_field *flat, const struct pixel_statistics *pixels,
                   struct error *error)
{
    size_t count = pixel_count(pixels);
    struct running_stats responses = {0};
    for (size_t i = 0; i < count; i++) {
        double response = flat->gains[i] / flat->level;
        flat->gains[i] = response < DEAD_BELOW ? 0 : (float)(1 / response);
        if (response < DEAD_BELOW)
            flat->dead++;
        else
            running_stats_add(&responses, response);
    }
    flat->spread = sqrt(running_stats_variance(&responses));
    flat->accuracy = flat->noise / flat->level / sqrt(pixels->frames);
    return flat->dead <= MOST_DEAD * count ||
           error_runtime(error, "the light is not even: %d of %zu pixels have hardly any",
                         flat->dead, count);
}

bool flat_field_estimate(struct flat_field *flat, const struct pixel_statistics *pixels,
                         double saturation, struct error *error)
{
    *flat = (struct flat_field){.gains = flat->gains};
    return find_light(flat, pixels, saturation, error) && invert(flat, pixels, error);
}
