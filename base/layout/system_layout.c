#include "base/layout/system_layout.h"

#include <stdlib.h>

void layout_free(struct system_layout *layout)
{
    for (int i = 0; i < layout->sensor_count; i++)
        free(layout->sensors[i].boxes);
    for (int i = 0; i < layout->mirror_count; i++) {
        free(layout->mirrors[i].cells);
        free(layout->mirrors[i].occupants);
    }
    *layout = (struct system_layout){0};
}

int layout_slope_sign(const struct layout_sensor *sensor, int part, int axis)
{
    static const int pupil_signs[PYRAMID_PUPILS][2] = {{-1, -1}, {1, -1}, {-1, 1}, {1, 1}};
    bool by_pupils = sensor_methods[sensor->method].slopes_per_point == PYRAMID_PUPILS;
    return by_pupils ? pupil_signs[part][axis] : part == axis;
}

double layout_slope_along(const struct layout_sensor *sensor, const float *slopes, size_t stride,
                          int point, int axis)
{
    double sum = 0;
    size_t points = layout_points(sensor);
    for (int part = 0; part < sensor_methods[sensor->method].slopes_per_point; part++) {
        int sign = layout_slope_sign(sensor, part, axis);
        if (sign)
            sum += (double)sign * slopes[(sensor->first_slope + part * points + point) * stride];
    }
    return sum;
}
