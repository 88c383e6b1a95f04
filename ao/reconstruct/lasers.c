#include "ao/reconstruct/lasers.h"

#include <stdlib.h>

#define LEAST_NEW 1e-6 /* of a pattern: a single point has no focus */

bool lasers_add_patterns(struct matrix *patterns, int first_slope, const struct place *places,
                         int points, bool focus, struct error *error)
{
    struct matrix own;
    bool done = matrix_zeros(&own, 2 + focus, patterns->columns, error);
    for (int i = 0; done && i < points; i++) {
        int x = first_slope + i, y = x + points;
        matrix_row(&own, 0)[x] = matrix_row(&own, 1)[y] = 1;
        if (focus) {
            matrix_row(&own, 2)[x] = places[i].x;
            matrix_row(&own, 2)[y] = places[i].y;
        }
    }
    done = done && matrix_orthonormalise(&own, LEAST_NEW, NULL, error) &&
           matrix_append(patterns, &own, error);
    matrix_free(&own);
    return done;
}

static bool list_patterns(struct matrix *patterns, const struct layout_sensor *sensor, bool focus,
                          struct error *error)
{
    int points = layout_points(sensor);
    struct place *places = calloc(points + 1, sizeof *places);
    for (int i = 0; places && i < points; i++)
        places[i] = place_of_box(sensor->boxes[i]);
    bool done = (places || error_no_memory(error)) &&
                matrix_zeros(patterns, 0, sensor->slopes, error) &&
                lasers_add_patterns(patterns, 0, places, points, focus, error);
    free(places);
    return done;
}

bool lasers_remove_patterns(const struct array *interaction, const struct layout_sensor *sensor,
                            bool focus, struct error *error)
{
    if (sensor->slopes != 2 * layout_points(sensor))
        return error_input(error, "a laser's tilt cannot be told among a pyramid's pixels; set "
                                  "sensor.method = slopes, or leave out sensor.height_m");
    size_t columns = interaction->shape[1];
    float *rows = interaction->values + sensor->first_slope * columns;
    struct matrix patterns = {0}, parts = {0};
    bool done = list_patterns(&patterns, sensor, focus, error) &&
                matrix_zeros(&parts, patterns.rows, (int)columns, error);
    for (int k = 0; done && k < patterns.rows; k++) {
        const double *pattern = matrix_row(&patterns, k);
        double *part = matrix_row(&parts, k);
        for (int slope = 0; slope < sensor->slopes; slope++)
            for (size_t i = 0; i < columns; i++)
                part[i] += pattern[slope] * rows[slope * columns + i];
        for (int slope = 0; slope < sensor->slopes; slope++)
            for (size_t i = 0; i < columns; i++)
                rows[slope * columns + i] -= (float)(pattern[slope] * part[i]);
    }
    matrix_free(&patterns);
    matrix_free(&parts);
    return done;
}
