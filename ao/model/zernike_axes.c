#include "ao/model/zernike_axes.h"

#include "ao/linalg/vector.h"
#include "ao/model/influence.h"

#define LAST_TILT 3

/* Of an rms of 1 m. */
static double units_of(int noll, const struct influence *influence)
{
    double squares = 0;
    for (int i = 0; i < influence->points; i++)
        squares += influence->places[i].x * influence->places[i].x;
    return noll <= LAST_TILT ? 1 / (sqrt(squares / influence->points) * ARCSEC) : 1e9;
}

bool zernike_axes_fill(const struct matrix *axes, const struct system_model *model,
                       const double *nolls, struct error *error)
{
    struct influence influence = {0};
    struct matrix zernikes = {0};
    int last = MODEL_FIRST_NOLL;
    unsigned needs = MODEL_NEEDS_STROKE;
    for (int axis = 0; axis < axes->rows; axis++) {
        last = GREATER(last, (int)nolls[axis]);
        needs |= nolls[axis] <= LAST_TILT ? MODEL_NEEDS_DIAMETER : 0;
    }
    bool done = model_check(model, needs, error) &&
                influence_make(&influence, model, ORIGIN, 0, error) &&
                influence_zernikes(&zernikes, &influence, last - MODEL_FIRST_NOLL + 1, error);
    for (int axis = 0; done && axis < axes->rows; axis++)
        vector_add(matrix_row(axes, axis), units_of((int)nolls[axis], &influence),
                   matrix_row(&zernikes, (int)nolls[axis] - MODEL_FIRST_NOLL), zernikes.columns, 1);
    matrix_free(&zernikes);
    influence_free(&influence);
    return done;
}
