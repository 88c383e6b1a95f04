#include "ao/estimate/box_light.h"

static float calibrate(const struct pixel_calibration *calibration, float raw, int at)
{
    const float *dark = calibration->dark, *flat = calibration->flat_field,
                *bad = calibration->bad_pixels;
    float value = (raw - (dark ? dark[at] : 0)) * (flat ? flat[at] : 1) - calibration->threshold;
    return value > 0 && !(bad && bad[at]) ? value : 0;
}

void box_light_measure(float *light, const struct layout_sensor *sensor,
                       const struct pixel_calibration *calibration, const void *pixels,
                       enum pixel_format format, size_t width)
{
    struct box area = sensor->area;
    for (const struct box *box = sensor->boxes; box < sensor->boxes + sensor->box_count; box++) {
        float sum = 0, raw;
        for (int y = box->y; y < box->y + box->height; y++)
            for (int x = box->x; x < box->x + box->width; x++) {
                size_t index = (area.y + y) * width + area.x + x;
                pixels_to_float(&raw, (const char *)pixels + index * pixel_bytes(format), format,
                                1);
                sum += calibrate(calibration, raw, y * area.width + x);
            }
        *light++ = sum;
    }
}
