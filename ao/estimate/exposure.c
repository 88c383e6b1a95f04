#include "ao/estimate/exposure.h"

#define LIGHT_CONTRAST 2 /* of the brightest pixel over the mean, in units of a frame's noise */

/* The cleaned frame is 0 at bad pixels, and at those that are stuck in the dark too. */
static void expose_box(struct exposure *exposure, const struct pixel_statistics *pixels,
                       const float *frame, struct box place, float *light)
{
    bool saturated = false;
    for (int y = place.y; y < place.y + place.height; y++)
        for (int x = place.x; x < place.x + place.width; x++) {
            size_t index = (size_t)y * pixels->width + x;
            const struct running_stats *raw = pixel_at(pixels, index);
            double value = frame[index];
            running_stats_add(&exposure->level, value);
            running_stats_add(&exposure->variance, value ? running_stats_variance(raw) : NAN);
            exposure->peak = fmax(exposure->peak, value);
            exposure->lowest = value ? fmin(exposure->lowest, value) : exposure->lowest;
            saturated |= value > 0 && pixel_is_saturated(raw, exposure->saturation);
            *light += (float)fmax(value - exposure->threshold, 0);
        }
    exposure->saturated += saturated;
}

/* Under a low threshold, bias and noise give slopes too. Only the pixels tell them from spots. A
 * pyramid's or a scene's boxes are evenly lit, so there it is their level that must stand out. */
static bool has_light(const struct exposure *exposure, const struct layout_sensor *sensor,
                      const float *frame, size_t count)
{
    double least = LIGHT_CONTRAST * sqrt(exposure->variance.mean), darkest = INFINITY;
    if (exposure->peak - exposure->level.mean > least)
        return true;
    for (size_t i = 0; i < count; i++)
        darkest = fmin(darkest, frame[i]);
    return !sensor_methods[sensor->method].needs_spots && exposure->level.mean - darkest > least;
}

struct exposure exposure_measure(const struct layout_sensor *sensor,
                                 const struct pixel_statistics *pixels, const float *frame,
                                 double threshold, double saturation, float *light)
{
    struct exposure exposure = {threshold, saturation, .peak = -INFINITY, .lowest = INFINITY};
    for (int box = 0; box < sensor->box_count; box++) {
        light[box] = 0;
        expose_box(&exposure, pixels, frame, sensor->boxes[box], &light[box]);
    }
    exposure.lit = has_light(&exposure, sensor, frame, pixel_count(pixels));
    exposure.biased = sensor_methods[sensor->method].needs_spots &&
                      exposure.lowest > threshold + 3 * sqrt(exposure.variance.mean);
    return exposure;
}
