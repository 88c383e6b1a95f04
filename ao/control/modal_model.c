#include "ao/control/modal_model.h"

#include "ao/linalg/vector.h"
#include "ao/modes/projector.h"

/* A file may have lost or gained axes of length 1, so only its rows are taken on trust. */
static bool widen(struct matrix *matrix, const struct array *array, size_t rows,
                  enum matrix_view view, struct error *error)
{
    const struct array shaped = {2, {rows, array_count(array) / rows}, array->values, PIXEL_F32};
    return matrix_from_array(matrix, &shaped, view, error);
}

static bool multiply(struct matrix *product, const struct matrix *left, const struct array *right,
                     struct error *error)
{
    struct matrix wide = {0};
    matrix_free(product);
    bool done = widen(&wide, right, left->columns, AS_IS, error) &&
                matrix_product(product, left, AS_IS, &wide, AS_IS, error);
    matrix_free(&wide);
    return done;
}

bool modal_model_make(struct modal_model *model, const struct array *modes,
                      const struct array *matrix, const struct array *interaction,
                      struct error *error)
{
    struct matrix rows = {0};
    bool done = widen(&rows, modes, modes->shape[0], TRANSPOSED, error) &&
                matrix_append(&model->from_command, &rows, error) &&
                projector_make(&model->from_command, 0, "control.modes", error) &&
                multiply(&model->from_slopes, &model->from_command, matrix, error) &&
                (!interaction->values ||
                 multiply(&model->from_command, &model->from_slopes, interaction, error)) &&
                matrix_zeros(&model->reaches, 1, rows.rows, error) &&
                matrix_zeros(&model->weights, 1, rows.rows, error);
    for (int mode = 0; done && mode < rows.rows; mode++) {
        const double *shape = matrix_row(&rows, mode);
        model->reaches.values[mode] =
            vector_dot(matrix_row(&model->from_command, mode), shape, rows.columns);
        model->weights.values[mode] = vector_dot(shape, shape, rows.columns) / rows.columns;
    }
    matrix_free(&rows);
    return done;
}

void modal_model_free(struct modal_model *model)
{
    matrix_free(&model->from_slopes);
    matrix_free(&model->from_command);
    matrix_free(&model->reaches);
    matrix_free(&model->weights);
}
