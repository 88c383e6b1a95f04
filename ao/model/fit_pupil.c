#include "ao/model/fitting.h"

#include <stdlib.h>

#define RIM 0.15             /* pitches from the outermost point to the pupil's edge, as a rule */
#define INNER_RIM 0.35       /* likewise, to the obscuration's */
#define LEAST_HOLE 0.8       /* pitches to the innermost point, where there is an obscuration */
#define USUAL_MODULATION 3.0 /* lambda / D */
#define SAMPLES_PER_PITCH 3
#define LEAST_SAMPLES 4

/* Boxes begin on whole pixels, so no single distance is a pitch that is not whole. */
static bool measure_width(struct model_sensor *sensor, struct error *error)
{
    double nearest, sum = 0;
    int count = 0, stride = DIVIDE_UP(sensor->points, 256);
    if (!actuator_positions_pitch(sensor->pixels, LESSER(sensor->points, 1024), &nearest, error))
        return false;
    for (int i = 0; i < sensor->points; i += stride)
        for (int other = 0; other < sensor->points; other++) {
            double distance = place_distance(sensor->pixels[i], sensor->pixels[other]);
            if (distance > 0 && distance < NEIGHBOUR_PITCHES * nearest) {
                sum += distance;
                count++;
            }
        }
    if (count)
        sensor->width = sum / count;
    return true;
}

static void outline(struct model_sensor *sensor)
{
    sensor->centre = actuator_positions_middle(sensor->pixels, sensor->points);
    double inner = INFINITY, outer = 0, along_axis = 0;
    for (int i = 0; i < sensor->points; i++) {
        struct place away = place_step(sensor->pixels[i], -1, sensor->centre);
        inner = fmin(inner, hypot(away.x, away.y));
        outer = fmax(outer, hypot(away.x, away.y));
        along_axis = fmax(along_axis, fmax(fabs(away.x), fabs(away.y)));
    }
    /* Most sensors have a whole number of lenslets across the pupil. */
    sensor->radius =
        fmin(along_axis + sensor->width / 2,
             sensor->points < MODEL_FINE_POINTS ? INFINITY : outer + 3 * RIM * sensor->width);
    if (inner > LEAST_HOLE * sensor->width)
        sensor->obscuration = (inner - INNER_RIM * sensor->width) / sensor->radius;
}

bool fit_pupil(const struct fitting *fitting, int index, struct error *error)
{
    const struct layout_sensor *about = &fitting->layout->sensors[index];
    struct model_sensor *sensor = &fitting->model->sensors[index];
    *sensor = (struct model_sensor){
        .method = about->method,
        .first_slope = about->first_slope,
        .points = layout_points(about),
        .pixels = calloc(layout_points(about) + 1, sizeof *sensor->pixels),
        .modulation = sensor_is_pyramid(about->method) ? USUAL_MODULATION : 0,
        .star = place_step(ORIGIN, ARCSEC, fitting->facts->sensors[index].star_arcsec),
        .height_m = fitting->facts->sensors[index].height_m};
    if (!sensor->pixels)
        return error_no_memory(error);
    if (!sensor->points)
        return error_input(error, "a sensor has no boxes; run `aortc calibrate all`");
    for (int i = 0; i < sensor->points; i++)
        sensor->pixels[i] = place_of_box(about->boxes[i]);
    sensor->width = about->boxes[0].width;
    if (!sensor_is_pyramid(about->method) && !measure_width(sensor, error))
        return false;
    outline(sensor);
    if (!isnan(fitting->facts->obscuration))
        sensor->obscuration = fitting->facts->obscuration;
    int most = 0;
    for (int i = 0; i < fitting->layout->mirror_count; i++)
        most = GREATER(most, fitting->layout->mirrors[i].actuators);
    double pitches = sqrt(most / M_PI) * sensor->width / sensor->radius; /* across a box */
    sensor->samples = GREATER((int)ceil(SAMPLES_PER_PITCH * pitches), LEAST_SAMPLES);
    return true;
}
