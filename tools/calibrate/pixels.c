/* One sensor's part of an average of raw frames. */
#include "tools/calibrate/calibrate.h"

#include <stdlib.h>

#define STUCK_FRAMES 8 /* that tell a clipped pixel from a lucky one */

bool calibrate_each_sensor(struct calibration *run, calibrate_sensor_work *check,
                           calibrate_sensor_work *work, struct error *error)
{
    struct average average = {0};
    bool done = calibrate_average_pixels(run, run->frames, true, &average, error);
    for (int i = 0; done && i < 2 * run->layout.sensor_count; i++) {
        const struct layout_sensor *sensor = &run->layout.sensors[i % run->layout.sensor_count];
        done = !calibrate_is_chosen(run, sensor) ||
               (i < run->layout.sensor_count ? check : work)(run, sensor, &average, error) ||
               (*sensor->name && error_prefix(error, "%s: ", sensor->name));
    }
    calibrate_free_average(&average);
    return done;
}

bool calibrate_blank_frame(const struct layout_sensor *sensor, struct array *frame,
                           struct error *error)
{
    *frame = (struct array){2,
                            {sensor->area.height, sensor->area.width},
                            calloc(calibrate_pixel_count(sensor), sizeof(float)),
                            PIXEL_F32};
    return frame->values || error_no_memory(error);
}

bool calibrate_clean_frame(struct calibration *run, const struct average *average,
                           const struct layout_sensor *sensor, struct array *frame,
                           struct error *error)
{
    size_t count = calibrate_pixel_count(sensor);
    struct array gains = {0}, bad = {0};
    bool done =
        calibrate_read_in_use(run, CALIBRATION_DARK, sensor->name, count, frame, error) &&
        calibrate_read_in_use(run, CALIBRATION_FLAT_FIELD, sensor->name, count, &gains, error) &&
        calibrate_read_in_use(run, CALIBRATION_BAD_PIXELS, sensor->name, count, &bad, error);
    for (size_t i = 0; done && i < count; i++) {
        const struct running_stats *pixel = calibrate_pixel(run, average, sensor, i);
        bool good = pixel->count && !bad.values[i];
        frame->values[i] = good ? (pixel->mean - frame->values[i]) * gains.values[i] : 0;
    }
    *frame = (struct array){2, {sensor->area.height, sensor->area.width}, frame->values, PIXEL_F32};
    array_free(&gains);
    array_free(&bad);
    return done;
}

/* Of 8 to 16 bits, also at the top of a 16-bit word. */
static bool is_full_scale(double level)
{
    for (int bits = 8; bits <= 16; bits++)
        if (level == (1 << bits) - 1 || level == 65536 - (65536 >> bits))
            return true;
    return false;
}

/* Few users state the level. A camera with noise gives it away: light without noise is clipped. */
bool calibrate_find_ceiling(struct calibration *run, const struct average *average,
                            const struct layout_sensor *sensor, struct ceiling *ceiling,
                            struct error *error)
{
    const struct running_stats *brightest = calibrate_pixel(run, average, sensor, 0);
    size_t count = calibrate_pixel_count(sensor), noisy = 0;
    for (size_t i = 0; i < count; i++) {
        const struct running_stats *pixel = calibrate_pixel(run, average, sensor, i);
        noisy += pixel->squares > 0;
        brightest = pixel->mean > brightest->mean ? pixel : brightest;
    }
    bool sticks = brightest->squares == 0 && brightest->count >= STUCK_FRAMES && 2 * noisy > count;
    *ceiling = (struct ceiling){INFINITY, sticks || is_full_scale(brightest->mean) ? brightest->mean
                                                                                   : INFINITY};
    return calibrate_get_number(run, "camera", sensor->camera, "saturation", &ceiling->stated,
                                error);
}

/* In a good part of the frames. */
bool calibrate_is_saturated(struct ceiling ceiling, const struct running_stats *pixel)
{
    return pixel->mean + sqrt(running_stats_variance(pixel)) >=
           fmin(ceiling.stated, ceiling.observed);
}
