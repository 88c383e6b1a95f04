#include "ao/control/modal_model.h"

#include "ao/linalg/floats.h"
#include "ao/modes/projector.h"

bool modal_model_make(struct modal_model *model, const struct array *modes,
                      const struct array *matrix, const struct array *interaction,
                      struct error *error)
{
    *model = (struct modal_model){(int)modes->shape[1], (int)matrix->shape[1],
                                  .actuators = (int)modes->shape[0]};
    const struct array *shapes = floats_at_hand(&model->modes_room, modes);
    if (!projector_of_modes(&model->inverse, modes, error) ||
        !floats_row_dots(&model->weights, shapes, TRANSPOSED, shapes, TRANSPOSED, error))
        return false;
    matrix_scale_row(&model->weights, 0, 1.0 / model->actuators);
    return floats_make_resident(&model->inverse, error) &&
           modal_model_renew(model, modes, matrix, interaction, error);
}

static void forget_matrices(struct modal_model *model)
{
    floats_free(&model->from_slopes);
    floats_free(&model->from_command);
    matrix_free(&model->reaches);
    matrix_free(&model->noises);
}

bool modal_model_renew(struct modal_model *model, const struct array *modes,
                       const struct array *matrix, const struct array *interaction,
                       struct error *error)
{
    struct array *from_slopes = &model->from_slopes, *from_command = &model->from_command;
    forget_matrices(model);
    return floats_product(from_slopes, &model->inverse, AS_IS, matrix, AS_IS, error) &&
           (interaction->values
                ? floats_product(from_command, from_slopes, AS_IS, interaction, AS_IS, error)
                : floats_copy(from_command, &model->inverse, error)) &&
           floats_row_dots(&model->noises, from_slopes, AS_IS, from_slopes, AS_IS, error) &&
           floats_row_dots(&model->reaches, from_command, AS_IS,
                           floats_at_hand(&model->modes_room, modes), TRANSPOSED, error);
}

void modal_model_free(struct modal_model *model)
{
    forget_matrices(model);
    floats_free(&model->inverse);
    floats_free(&model->modes_room);
    matrix_free(&model->weights);
    *model = (struct modal_model){0};
}
