/* The pseudo-inverse over the singular values that were kept, with Tikhonov's damping on request.
 */
#include "ao/linalg/resident.h"
#include "ao/reconstruct/method.h"

static bool invert(const struct inverse_problem *problem, struct matrix *control,
                   struct error *error)
{
    double damping = problem->request->tikhonov * problem->largest;
    struct matrix factors = {0}, divided = {0}, inverse_gram = {0};
    bool done = matrix_zeros(&factors, 1, problem->vectors->rows, error) &&
                matrix_append(&divided, problem->vectors, error);
    for (int i = 0; i < divided.rows; i++)
        factors.values[i] = 1 / hypot(problem->singular[i], damping);
    resident_scale(&divided, factors.values, NULL);
    matrix_free(&factors);
    done = done && matrix_gram(&inverse_gram, &divided, TRANSPOSED, error);
    matrix_free(&divided);
    done = done && matrix_product(control, &inverse_gram, AS_IS, problem->responses, AS_IS, error);
    matrix_free(&inverse_gram);
    return done;
}

const struct reconstructor_method reconstructor_least_squares = {"least-squares", invert};
