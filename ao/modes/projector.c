#include "ao/modes/projector.h"

/* With less of a mode outside the others, single precision no longer tells them apart. */
#define LEAST_OWN_PART 1e-4

/* Factorises `gram`. Returns the first mode that depends on those before it, or their number. */
static int first_dependent(const struct matrix *gram, const struct matrix *modes, double least)
{
    int sound = solver_in_use->cholesky(gram);
    for (int i = 0; i < sound; i++)
        if (!(matrix_row(gram, i)[i] > least * matrix_row_norm(modes, i)))
            return i;
    return sound;
}

bool projector_make(const struct matrix *modes, double ridge, const char *name, struct error *error)
{
    struct matrix gram;
    if (!matrix_gram(&gram, modes, AS_IS, error))
        return false;
    matrix_add_to_diagonal(&gram, ridge * matrix_largest_diagonal(&gram));
    int dependent = first_dependent(&gram, modes, ridge > 0 ? 0 : LEAST_OWN_PART);
    if (dependent == modes->rows)
        matrix_substitute(&gram, modes);
    matrix_free(&gram);
    if (dependent == modes->rows)
        return true;
    if (ridge > 0)
        return error_input(error, "the modes of %s are all zero", name);
    return error_input(error,
                       "mode %d (counting from 0) of %s is zero, or nearly a sum of those before "
                       "it; leave it out",
                       dependent, name);
}

bool projector_of_modes(struct array *projector, const struct array *modes, struct error *error)
{
    struct matrix rows = {0};
    bool done = matrix_from_array(&rows, modes, TRANSPOSED, error) &&
                projector_make(&rows, 0, "control.modes", error) &&
                matrix_to_array(projector, &rows, AS_IS, error);
    matrix_free(&rows);
    return done;
}
