#include "ao/linalg/nonnegative.h"

#include "ao/linalg/vector.h"

#include <math.h>
#include <string.h>

#define MOST_SWEEPS 5000
#define SETTLED 1e-11 /* of the data's square: a sweep that gains less is the last */

/* One weight at a time, on the normal equations. `pulls` are the shapes times what is left. */
static double sweep(double *weights, double *pulls, const struct matrix *gram)
{
    double gained = 0;
    for (int i = 0; i < gram->rows; i++) {
        const double *row = matrix_row(gram, i);
        double change = row[i] > 0 ? fmax(pulls[i] / row[i], -weights[i]) : 0;
        gained += change * (2 * pulls[i] - change * row[i]);
        weights[i] += change;
        for (int k = 0; change && k < gram->rows; k++)
            pulls[k] -= change * row[k];
    }
    return gained;
}

bool nonnegative_fit(double *weights, double *left, const struct matrix *shapes, const double *data,
                     struct error *error)
{
    struct matrix gram = {0}, pulls = {0};
    bool done =
        matrix_gram(&gram, shapes, AS_IS, error) && matrix_zeros(&pulls, 1, shapes->rows, error);
    for (int i = 0; done && i < shapes->rows; i++)
        pulls.values[i] = vector_dot(matrix_row(shapes, i), data, shapes->columns);
    memset(weights, 0, shapes->rows * sizeof *weights);
    double whole = *left = vector_dot(data, data, shapes->columns), gained = INFINITY;
    for (int i = 0; done && i < MOST_SWEEPS && gained > SETTLED * whole; i++)
        *left -= gained = sweep(weights, pulls.values, &gram);
    matrix_free(&gram);
    matrix_free(&pulls);
    return done;
}
