/* A camera's noise from frames with light in them, for a sensor that has no measured dark. */
#include "base/core/quantile.h"
#include "tools/calibrate/calibrate.h"

#include <stdlib.h>

#define UNLIT_FRACTION 0.25 /* of the pixels, the darkest */
#define QUARTILE_STEP                                                                              \
    0.8                   /* the lower quartile of the steps from those, in a pattern of unit rms  \
                           */
#define LARGEST_PATTERN 3 /* in units of the read noise; more may be the image itself */

/* The read noise and the fixed pattern. Light only adds to both, so low quantiles are taken. */
static double unlit_noise(const struct calibration *run, const struct average *pixels,
                          const struct layout_sensor *sensor, const float *frame, double *values)
{
    size_t total = calibrate_pixel_count(sensor), count = 0;
    for (size_t i = 0; i < total; i++)
        values[i] = frame[i];
    double unlit = quantile(values, total, UNLIT_FRACTION);
    for (size_t i = 0; i < total; i++)
        if (frame[i] <= unlit)
            values[count++] = running_stats_variance(calibrate_pixel(run, pixels, sensor, i));
    double variance = count ? quantile(values, count, 0.5) : 0;
    count = 0;
    for (size_t i = 1; i < total; i++)
        if (fminf(frame[i], frame[i - 1]) <= unlit)
            values[count++] = fabsf(frame[i] - frame[i - 1]);
    double pattern = count ? quantile(values, count, 0.25) / QUARTILE_STEP : 0;
    pattern = fmin(pattern, LARGEST_PATTERN * sqrt(variance));
    return sqrt(variance + pattern * pattern);
}

bool calibrate_offer_lit_noise(struct calibration *run, const struct average *pixels,
                               const struct layout_sensor *sensor, struct error *error)
{
    char dark[PATH_MAX];
    if (!calibrate_get_file(run, "sensor", sensor->name, "dark", dark, error))
        return false;
    double noise = calibration_card_number(dark, CARD_NOISE);
    struct array frame = {0};
    double *values = calloc(calibrate_pixel_count(sensor), sizeof *values);
    bool done = (values || error_no_memory(error)) &&
                calibrate_clean_frame(run, pixels, sensor, &frame, error);
    if (done && isnan(noise))
        noise = unlit_noise(run, pixels, sensor, frame.values, values);
    free(values);
    array_free(&frame);
    return done && calibrate_offer_number(run, CALIBRATION_NOISE, sensor->name, &noise, error);
}
