/* One sensor's part of an average of raw frames. */
#include "tools/calibrate/measure.h"

struct pixel_statistics calibrate_pixels(const struct calibration *run,
                                         const struct average *average,
                                         const struct layout_sensor *sensor)
{
    struct box area = sensor->area;
    return (struct pixel_statistics){average->stats + (size_t)area.y * run->size.width + area.x,
                                     area.width, area.height, (int)run->size.width,
                                     average->frames};
}

bool calibrate_each_sensor(struct calibration *run, calibrate_sensor_work *check,
                           calibrate_sensor_work *work, struct error *error)
{
    struct average average = {0};
    bool done = calibrate_average_pixels(run, run->frames, true, &average, error);
    for (int i = 0; done && i < 2 * run->layout.sensor_count; i++) {
        const struct layout_sensor *sensor = &run->layout.sensors[i % run->layout.sensor_count];
        const struct pixel_statistics pixels = calibrate_pixels(run, &average, sensor);
        done = !calibrate_is_chosen(run, sensor) ||
               (i < run->layout.sensor_count ? check : work)(run, sensor, &pixels, error) ||
               calibrate_blame(sensor->name, error);
    }
    calibrate_free_average(&average);
    return done;
}

bool calibrate_clean_frame(struct calibration *run, const struct pixel_statistics *pixels,
                           const struct layout_sensor *sensor, struct array *frame,
                           struct error *error)
{
    size_t count = pixel_count(pixels);
    struct array gains = {0}, bad = {0};
    bool done =
        calibrate_read_in_use(run, CALIBRATION_DARK, sensor->name, count, frame, error) &&
        calibrate_read_in_use(run, CALIBRATION_FLAT_FIELD, sensor->name, count, &gains, error) &&
        calibrate_read_in_use(run, CALIBRATION_BAD_PIXELS, sensor->name, count, &bad, error);
    if (done)
        pixels_clean(pixels, gains.values, bad.values, frame->values);
    *frame = (struct array){2, {pixels->height, pixels->width}, frame->values, PIXEL_F32};
    array_free(&gains);
    array_free(&bad);
    return done;
}

bool calibrate_saturation(struct calibration *run, const struct pixel_statistics *pixels,
                          const struct layout_sensor *sensor, double *level, struct error *error)
{
    double stated = INFINITY;
    bool done = calibrate_get_number(run, "camera", sensor->camera, "saturation", &stated, error);
    *level = fmin(stated, pixels_clipping_level(pixels));
    return done;
}
