#include "ao/linalg/nonnegative.h"

#include "ao/linalg/vector.h"

#include <math.h>
#include <string.h>

#define MOST_SWEEPS 5000
#define SETTLED 1e-11 /* of the data's square: a sweep that gains less is the last */
#define SIGNIFICANT 9 /* times a value's variance: three standard deviations */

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

struct normal_equations {
    struct matrix gram, sides; /* a shape whose diagonal element is 0 is left out */
    struct matrix room; /* rows for the pulls, a trial's weights, and which have been tried */
    double whole;       /* the data's square */
};

/* Returns the sum of the squares that is left. */
static double solve(double *weights, const struct normal_equations *equations)
{
    size_t bytes = equations->gram.rows * sizeof *weights;
    double *pulls = memcpy(equations->room.values, equations->sides.values, bytes);
    double left = equations->whole, gained = INFINITY;
    memset(weights, 0, bytes);
    for (int i = 0; i < MOST_SWEEPS && gained > SETTLED * equations->whole; i++)
        left -= gained = sweep(weights, pulls, &equations->gram);
    return left;
}

/* Of the weights that have not been tried; or -1. */
static int find_least(const double *weights, const double *tried, int count)
{
    int least = -1;
    for (int i = 0; i < count; i++)
        if (tried[i] == 0 && (least < 0 || weights[i] < weights[least]))
            least = i;
    return least;
}

/* Each weight under `most` is tried once, the least first. */
static void drop_chance(double *weights, double *left, const struct normal_equations *equations,
                        double most, double variance)
{
    const struct matrix *gram = &equations->gram;
    double *trial = matrix_row(&equations->room, 1), *tried = matrix_row(&equations->room, 2);
    for (int i; (i = find_least(weights, tried, gram->rows)) >= 0 && weights[i] < most;
         tried[i] = 1) {
        double *diagonal = matrix_row(gram, i) + i, before = *diagonal;
        *diagonal = 0;
        if (weights[i] == 0)
            continue;
        double without = solve(trial, equations);
        if (without < *left + SIGNIFICANT * variance) {
            *left = without;
            memcpy(weights, trial, gram->rows * sizeof *weights);
        } else {
            *diagonal = before;
        }
    }
}

bool nonnegative_fit_sparingly(double *weights, double *left, const struct matrix *shapes,
                               const double *data, double doubtful, struct error *error)
{
    struct normal_equations equations = {.whole = vector_dot(data, data, shapes->columns)};
    bool done = matrix_gram(&equations.gram, shapes, AS_IS, error) &&
                matrix_zeros(&equations.sides, 1, shapes->rows, error) &&
                matrix_zeros(&equations.room, 3, shapes->rows, error);
    for (int i = 0; done && i < shapes->rows; i++)
        equations.sides.values[i] = vector_dot(matrix_row(shapes, i), data, shapes->columns);
    if (done) {
        *left = solve(weights, &equations);
        drop_chance(weights, left, &equations, doubtful, *left / shapes->columns);
    }
    matrix_free(&equations.gram);
    matrix_free(&equations.sides);
    matrix_free(&equations.room);
    return done;
}

bool nonnegative_fit(double *weights, double *left, const struct matrix *shapes, const double *data,
                     struct error *error)
{
    return nonnegative_fit_sparingly(weights, left, shapes, data, 0, error);
}
