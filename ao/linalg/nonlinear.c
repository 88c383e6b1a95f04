#include "ao/linalg/nonlinear.h"

#include "ao/linalg/vector.h"

#include <math.h>
#include <string.h>

#define MOST_ROUNDS 20
#define FIRST_DAMPING 1e-4
#define MOST_DAMPING 1e3
#define LEAST_PROGRESS 1e-3 /* of the residuals' length */

struct descent {
    struct nonlinear *problem;
    struct matrix changes; /* of the residuals, for a step of each value */
    struct matrix now;     /* two rows: the residuals, and those of a trial */
    double damping;
    bool moves;
};

static bool differentiate(const struct descent *descent, struct error *error)
{
    const struct nonlinear *problem = descent->problem;
    for (int i = 0; i < problem->count; i++) {
        double values[NONLINEAR_MOST], *change = matrix_row(&descent->changes, i);
        if (problem->steps[i] == 0)
            continue;
        memcpy(values, problem->values, sizeof values);
        values[i] += problem->steps[i];
        if (!problem->residuals(problem->context, values, change, error))
            return false;
        vector_add(change, -1, descent->now.values, problem->residual_count, 1);
    }
    return true;
}

/* Returns the largest move, in steps. */
static double propose(const struct descent *descent, const struct matrix *gram, double *values)
{
    const struct nonlinear *problem = descent->problem;
    int count = problem->count;
    double room[NONLINEAR_MOST * NONLINEAR_MOST], move[NONLINEAR_MOST];
    struct matrix damped = {count, count, memcpy(room, gram->values, sizeof *room * count * count)};
    for (int i = 0; i < count; i++) {
        matrix_row(&damped, i)[i] *= 1 + descent->damping;
        move[i] = -vector_dot(matrix_row(&descent->changes, i), descent->now.values,
                              problem->residual_count);
    }
    matrix_add_to_diagonal(&damped, 1e-9 * matrix_largest_diagonal(gram));
    if (!matrix_solve(&damped, &(struct matrix){count, 1, move}))
        return 0;
    for (int i = 0; i < count; i++)
        values[i] = problem->values[i] + move[i] * problem->steps[i];
    return fabs(move[vector_largest(move, count)]);
}

static bool descend(struct descent *descent, struct error *error)
{
    struct nonlinear *problem = descent->problem;
    struct matrix gram = {0};
    double values[NONLINEAR_MOST] = {0}, *trial = matrix_row(&descent->now, 1);
    double length = matrix_row_norm(&descent->now, 0);
    bool done =
        differentiate(descent, error) && matrix_gram(&gram, &descent->changes, AS_IS, error);
    descent->moves = false;
    while (done && descent->damping < MOST_DAMPING && propose(descent, &gram, values) > 1) {
        done = problem->residuals(problem->context, values, trial, error);
        if (done && matrix_row_norm(&descent->now, 1) < length) {
            memcpy(problem->values, values, sizeof values);
            vector_swap(descent->now.values, trial, problem->residual_count);
            descent->moves = matrix_row_norm(&descent->now, 0) < (1 - LEAST_PROGRESS) * length;
            descent->damping /= 10;
            break;
        }
        descent->damping = 10 * fmax(descent->damping, FIRST_DAMPING);
    }
    matrix_free(&gram);
    return done;
}

bool nonlinear_fit(struct nonlinear *problem, struct error *error)
{
    struct descent descent = {problem, .damping = FIRST_DAMPING, .moves = true};
    bool done = matrix_zeros(&descent.changes, problem->count, problem->residual_count, error) &&
                matrix_zeros(&descent.now, 2, problem->residual_count, error) &&
                problem->residuals(problem->context, problem->values, descent.now.values, error);
    for (int round = 0; done && descent.moves && round < MOST_ROUNDS; round++)
        done = descend(&descent, error);
    done = done && problem->residuals(problem->context, problem->values, descent.now.values, error);
    matrix_free(&descent.changes);
    matrix_free(&descent.now);
    return done;
}
