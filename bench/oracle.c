#include "bench/oracle.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* One sensor's part of everything. */
struct view {
    const struct engine_sensor *arrays;
    const float *frame, *reference;
    size_t width;
    struct sensor_layout layout;
    struct sensor_levels levels;
    const struct box *boxes;
    double *slopes;
};

static double value_or(const float *values, size_t at, double otherwise)
{
    return values ? values[at] : otherwise;
}

static size_t place_of(const struct view *view, struct box box, int x, int y)
{
    return (box.y + y) * view->width + box.x + x;
}

static double light_at(const struct view *view, size_t at)
{
    const struct engine_sensor *arrays = view->arrays;
    double p =
        (view->frame[at] - value_or(arrays->dark, at, 0)) * value_or(arrays->flat_field, at, 1) -
        view->levels.threshold;
    return p > 0 && value_or(arrays->bad_pixels, at, 0) == 0 ? p : 0;
}

static int compare_falling(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a < b) - (a > b);
}

/* In these, `p` is the box's light, and `sorted` the same with the brightest first. */

static bool find_centroid(const struct view *view, struct box box, const double *p,
                          const double *sorted, double place[2])
{
    int count = box.width * box.height, brightest = view->levels.brightest;
    double floor = fmax(view->levels.relative * sorted[0],
                        brightest > 0 && brightest < count ? sorted[brightest] : 0);
    double sum = 0, moment_x = 0, moment_y = 0;
    for (int i = 0; i < count; i++) {
        int x = i % box.width, y = i / box.width;
        double q =
            fmax(p[i] - floor, 0) * value_or(view->arrays->weights, place_of(view, box, x, y), 1);
        sum += q;
        moment_x += q * (x - (box.width - 1) / 2.0);
        moment_y += q * (y - (box.height - 1) / 2.0);
    }
    place[0] = moment_x / sum;
    place[1] = moment_y / sum;
    return sum > 0;
}

static double correlate(const struct view *view, struct box box, const double *p, int dx, int dy)
{
    double sum = 0;
    for (int y = 0, left = (box.width - dx) % box.width; y < box.height; y++) {
        size_t row = place_of(view, box, 0, (y - dy + box.height) % box.height);
        for (int x = 0, column = left; x < box.width; x++, column++) {
            column = column < box.width ? column : 0;
            sum += *p++ * value_or(view->arrays->pattern, row + column, 0);
        }
    }
    return sum;
}

static void fit_quadratic(double c[3][3], double step[2])
{
    double in_x[3], in_y[3];
    for (int i = 0; i < 3; i++) {
        in_x[i] = (c[0][i] + 2 * c[1][i] + c[2][i]) / 4;
        in_y[i] = (c[i][0] + 2 * c[i][1] + c[i][2]) / 4;
    }
    double gx = (in_x[2] - in_x[0]) / 2, xx = in_x[2] + in_x[0] - 2 * in_x[1];
    double gy = (in_y[2] - in_y[0]) / 2, yy = in_y[2] + in_y[0] - 2 * in_y[1];
    double xy = (c[2][2] + c[0][0] - c[0][2] - c[2][0]) / 4;
    bool together = xx < 0 && yy < 0 && xy * xy <= 0.99 * xx * yy;
    step[0] = together ? (xy * gy - yy * gx) / (xx * yy - xy * xy) : xx < 0 ? -gx / xx : 0;
    step[1] = together ? (xy * gx - xx * gy) / (xx * yy - xy * xy) : yy < 0 ? -gy / yy : 0;
}

static bool find_shift(const struct view *view, struct box box, const double *p,
                       const double *sorted, double place[2])
{
    int reach_x = LESSER(view->levels.search, (box.width - 1) / 2);
    int reach_y = LESSER(view->levels.search, (box.height - 1) / 2), peak[2] = {0, 0};
    double best = correlate(view, box, p, 0, 0), about[3][3];
    for (int dy = -reach_y; dy <= reach_y; dy++)
        for (int dx = -reach_x; dx <= reach_x; dx++) {
            double value = correlate(view, box, p, dx, dy);
            if (value > best)
                memcpy(peak, (int[]){dx, dy}, sizeof peak);
            best = fmax(best, value);
        }
    for (int i = 0; i < 9; i++)
        about[i / 3][i % 3] = correlate(view, box, p, peak[0] + i % 3 - 1, peak[1] + i / 3 - 1);
    fit_quadratic(about, place);
    for (int axis = 0; axis < 2; axis++)
        place[axis] = peak[axis] + fmin(fmax(place[axis], -1), 1);
    return sorted[0] > sorted[box.width * box.height - 1];
}

typedef bool find_place(const struct view *view, struct box box, const double *p,
                        const double *sorted, double place[2]);

static double measure_box(const struct view *view, int number, find_place *find, double *p)
{
    struct box box = view->boxes[number];
    size_t count = (size_t)box.width * box.height;
    double flux = 0, place[2] = {NAN, NAN}, *sorted = p + count;
    for (size_t i = 0; i < count; i++)
        flux += sorted[i] = p[i] =
            light_at(view, place_of(view, box, i % box.width, i / box.width));
    if (find != find_centroid || !sensor_is_plain(&view->levels, false))
        qsort(sorted, count, sizeof *sorted, compare_falling);
    bool lit = flux > view->levels.min_flux && (isinf(flux) || find(view, box, p, sorted, place));
    for (int axis = 0, at = number; axis < 2; axis++, at += view->layout.box_count)
        view->slopes[at] = lit ? place[axis] - value_or(view->reference, at, 0) : 0;
    return flux;
}

static double measure_pyramid(const struct view *view)
{
    int places = view->layout.box_count / PYRAMID_PUPILS;
    double flux = 0;
    for (int i = 0; i < places; i++) {
        double p[PYRAMID_PUPILS];
        for (int pupil = 0; pupil < PYRAMID_PUPILS; pupil++) {
            flux += p[pupil] =
                light_at(view, place_of(view, view->boxes[pupil * places + i], 0, 0));
            if (view->layout.method == SENSOR_PYRAMID_PIXELS)
                view->slopes[pupil * places + i] = p[pupil];
        }
        if (view->layout.method == SENSOR_PYRAMID_SLOPES) {
            view->slopes[i] = p[1] + p[3] - p[0] - p[2];
            view->slopes[places + i] = p[2] + p[3] - p[0] - p[1];
        }
    }
    double mean = flux / places;
    for (int i = 0; i < sensor_slope_count(view->layout); i++)
        view->slopes[i] = mean > view->levels.min_flux
                              ? view->slopes[i] / mean - value_or(view->reference, i, 0)
                              : 0;
    return flux;
}

static double measure_boxes(const struct view *view, find_place *find, double *scratch)
{
    double flux = 0;
    for (int number = 0; number < view->layout.box_count; number++)
        flux += measure_box(view, number, find, scratch);
    return flux;
}

static double measure_sensor(const struct view *view, double *scratch)
{
    switch (view->layout.method) {
    case SENSOR_CENTROID:
        return measure_boxes(view, find_centroid, scratch);
    case SENSOR_CORRELATION:
        return measure_boxes(view, find_shift, scratch);
    case SENSOR_PYRAMID_SLOPES:
    case SENSOR_PYRAMID_PIXELS:
        return measure_pyramid(view);
    }
    return NAN;
}

bool oracle_measure(const struct engine_spec *spec, const struct engine_sensor *sensor,
                    const float *frame, double *slopes, double fluxes[MAX_SENSORS])
{
    size_t largest = 1;
    for (int i = 0; i < spec->box_count; i++)
        largest = GREATER(largest, (size_t)spec->boxes[i].width * spec->boxes[i].height);
    double *scratch = calloc(2 * largest, sizeof *scratch);
    if (!scratch)
        return false;
    struct view view = {
        sensor, frame, sensor->reference, spec->width, .boxes = spec->boxes, .slopes = slopes};
    for (int i = 0; i < engine_sensor_count(spec); i++) {
        view.layout = engine_sensor_layout(spec, i);
        view.levels = sensor->levels[i];
        fluxes[i] = measure_sensor(&view, scratch);
        view.boxes += view.layout.box_count;
        view.slopes += sensor_slope_count(view.layout);
        view.reference = view.reference ? view.reference + sensor_slope_count(view.layout) : NULL;
    }
    free(scratch);
    return true;
}
