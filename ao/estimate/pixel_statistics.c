#include "ao/estimate/pixel_statistics.h"

#include "base/core/quantile.h"
#include "base/core/saturation.h"

#include <stdlib.h>

#define STUCK_FRAMES 8      /* that tell a clipped pixel from a lucky one */
#define UNLIT_FRACTION 0.25 /* of the pixels, the darkest */
#define LARGEST_PATTERN 3   /* in units of the read noise; more may be the image itself */

/* The lower quartile of the steps from unlit pixels, in a pattern of unit rms. */
#define QUARTILE_STEP 0.8

double pixels_median_noise(const struct pixel_statistics *pixels, double *room)
{
    for (size_t i = 0; i < pixel_count(pixels); i++)
        room[i] = sqrt(running_stats_variance(pixel_at(pixels, i)));
    return quantile(room, pixel_count(pixels), 0.5);
}

bool pixels_are_noiseless(const struct pixel_statistics *pixels)
{
    for (size_t i = 0; i < pixel_count(pixels); i++)
        if (pixel_at(pixels, i)->squares > 0)
            return false;
    return true;
}

void pixels_clean(const struct pixel_statistics *pixels, const float *flat_field, const float *bad,
                  float *frame)
{
    for (size_t i = 0; i < pixel_count(pixels); i++) {
        const struct running_stats *pixel = pixel_at(pixels, i);
        frame[i] = pixel->count && !bad[i] ? (pixel->mean - frame[i]) * flat_field[i] : 0;
    }
}

/* A camera with noise gives it away: light without noise is clipped. */
double pixels_clipping_level(const struct pixel_statistics *pixels)
{
    const struct running_stats *brightest = pixels->first;
    size_t count = pixel_count(pixels), noisy = 0;
    for (size_t i = 0; i < count; i++) {
        const struct running_stats *pixel = pixel_at(pixels, i);
        noisy += pixel->squares > 0;
        brightest = pixel->mean > brightest->mean ? pixel : brightest;
    }
    bool sticks = brightest->squares == 0 && brightest->count >= STUCK_FRAMES && 2 * noisy > count;
    return sticks || saturation_is_full_scale(brightest->mean, 8) ? brightest->mean : INFINITY;
}

bool pixel_is_saturated(const struct running_stats *pixel, double level)
{
    return pixel->mean + sqrt(running_stats_variance(pixel)) >= level;
}

/* Light only adds to both, so low quantiles are taken. */
bool pixels_unlit_noise(const struct pixel_statistics *pixels, const float *frame, double *noise,
                        struct error *error)
{
    size_t total = pixel_count(pixels), count = 0;
    double *values = calloc(total, sizeof *values);
    if (!values)
        return error_no_memory(error);
    for (size_t i = 0; i < total; i++)
        values[i] = frame[i];
    double unlit = quantile(values, total, UNLIT_FRACTION);
    for (size_t i = 0; i < total; i++)
        if (frame[i] <= unlit)
            values[count++] = running_stats_variance(pixel_at(pixels, i));
    double variance = count ? quantile(values, count, 0.5) : 0;
    count = 0;
    for (size_t i = 1; i < total; i++)
        if (fminf(frame[i], frame[i - 1]) <= unlit)
            values[count++] = fabsf(frame[i] - frame[i - 1]);
    double pattern = count ? quantile(values, count, 0.25) / QUARTILE_STEP : 0;
    pattern = fmin(pattern, LARGEST_PATTERN * sqrt(variance));
    *noise = sqrt(variance + pattern * pattern);
    free(values);
    return true;
}
