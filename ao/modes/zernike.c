#include "ao/modes/zernike.h"

#include "ao/linalg/vector.h"
#include "ao/modes/basis.h"

#include <stdlib.h>

#define FIRST_NOLL 2
#define HALF_STEP 1e-5

/* What the sensor would show of a polynomial, with an rms of 1. */
static void draw_zernike(double *slopes, int noll, const struct layout_sensor *sensor,
                         const struct place *places)
{
    int points = layout_points(sensor);
    for (int i = 0; i < points; i++)
        for (int axis = 0; axis < 2; axis++) {
            struct place at = places[i], step = {axis ? 0 : HALF_STEP, axis ? HALF_STEP : 0};
            double slope = basis_zernike_at(noll, (struct place){at.x + step.x, at.y + step.y}) -
                           basis_zernike_at(noll, (struct place){at.x - step.x, at.y - step.y});
            for (int part = 0; part < sensor_methods[sensor->method].slopes_per_point; part++)
                slopes[part * points + i] += layout_slope_sign(sensor, part, axis) * slope;
        }
    double length = vector_norm(slopes, sensor->slopes);
    vector_scale(slopes, sensor->slopes, length ? sqrt(sensor->slopes) / length : 0);
}

bool zernike_draw_slopes(const struct matrix *modes, const struct layout_sensor *sensor,
                         struct error *error)
{
    int points = layout_points(sensor);
    struct place *places = calloc(points, sizeof *places);
    if (!places)
        return error_no_memory(error);
    for (int i = 0; i < points; i++)
        places[i] = place_of_box(sensor->boxes[i]);
    actuator_positions_normalise(places, points);
    for (int mode = 0; mode < modes->rows; mode++)
        draw_zernike(matrix_row(modes, mode) + sensor->first_slope, FIRST_NOLL + mode, sensor,
                     places);
    free(places);
    return true;
}

bool zernike_add_shape(double *command, const struct optics *optics,
                       const struct layout_mirror *mirror, long noll, double amount,
                       struct error *error)
{
    const struct place *places = optics->places;
    int most = actuator_positions_count_known(places + mirror->first_actuator, mirror->actuators);
    if (!most)
        return optics_lack_places(mirror->name, error);
    if (noll < 2 || noll > most)
        return error_input(error, "Noll's numbers run from 2 (tilt) to %d on this mirror, not %ld",
                           most, noll);
    for (int i = mirror->first_actuator; i < mirror->first_actuator + mirror->actuators; i++)
        if (place_known(places[i]))
            command[i] += amount * basis_zernike_at((int)noll, places[i]);
    return true;
}
