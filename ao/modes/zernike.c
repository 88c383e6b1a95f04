#include "ao/modes/zernike.h"

#include "ao/linalg/vector.h"
#include "ao/modes/basis.h"

#include <stdlib.h>

#define FIRST_NOLL 2
#define HALF_STEP 1e-5

/* The sensor's points on the unit disc, for the caller to free. */
static struct place *place_points(const struct layout_sensor *sensor)
{
    int points = layout_points(sensor), columns = 2 * MAX_FRAME_SIDE + 1;
    struct place *places = calloc(points, sizeof *places);
    int *cells = calloc(points, sizeof *cells); /* of half a pixel, on which a box's middle lies */
    for (int i = 0; places && cells && i < points; i++) {
        const struct box *box = &sensor->boxes[i];
        cells[i] = (2 * box->y + box->height) * columns + 2 * box->x + box->width;
    }
    if (places && cells)
        actuator_positions_from_cells(places, points, cells, columns);
    else
        free(places);
    free(cells);
    return cells ? places : NULL;
}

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
    struct place *places = place_points(sensor);
    if (!places)
        return error_no_memory(error);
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
