#include "ao/control/modal_model.h"

#include "ao/linalg/floats.h"
#include "ao/linalg/resident.h"
#include "ao/modes/projector.h"
#include "base/core/common.h"
#include "base/core/dot.h"
#include "base/core/parallel.h"

#include <stdlib.h>
#include <string.h>

#define BAND 64 /* modes; so that their columns are read in whole cache lines */

bool modal_model_make(struct modal_model *model, const struct array *modes,
                      const struct array *matrix, const struct array *interaction,
                      struct error *error)
{
    size_t actuators = modes->shape[0], count = modes->shape[1], slopes = matrix->shape[1];
    *model = (struct modal_model){(int)count, (int)slopes, .actuators = (int)actuators};
    bool done = projector_of_modes(&model->inverse, modes, error) &&
                floats_zeros(&model->from_slopes, count, slopes, error) &&
                floats_zeros(&model->from_command, count, actuators, error) &&
                matrix_zeros(&model->reaches, 1, model->modes, error) &&
                matrix_zeros(&model->weights, 1, model->modes, error) &&
                matrix_zeros(&model->noises, 1, model->modes, error);
    if (done)
        modal_model_renew(model, modes, matrix, interaction);
    return done && solver_in_use->check(error);
}

static void multiply(const struct modal_model *model, float *product, const float *left, int inner,
                     const float *right, int columns)
{
    matrix_float_product(product, (struct float_factor){left, inner, AS_IS},
                         (struct float_factor){right, columns, AS_IS}, model->modes, inner,
                         columns);
}

VECTORISED static void describe_band(struct modal_model *model, const float *modes, size_t first,
                                     size_t count)
{
    double reaches[BAND] = {0}, squares[BAND] = {0};
    for (size_t i = 0; i < (size_t)model->actuators; i++)
        for (size_t k = 0; k < count; k++) {
            double shape = modes[i * model->modes + first + k];
            reaches[k] += shape * model->from_command.values[(first + k) * model->actuators + i];
            squares[k] += shape * shape;
        }
    for (size_t k = 0; k < count; k++) {
        const float *row = floats_row(&model->from_slopes, first + k);
        model->reaches.values[first + k] = reaches[k];
        model->weights.values[first + k] = squares[k] / model->actuators;
        model->noises.values[first + k] = dot(row, row, model->slopes);
    }
}

struct describing {
    struct modal_model *model;
    const float *modes;
};

static bool describe_bands(void *context, int first, int end)
{
    const struct describing *job = context;
    for (int mode = first * BAND; mode < end * BAND; mode += BAND)
        describe_band(job->model, job->modes, mode, LESSER(BAND, job->model->modes - mode));
    return true;
}

void modal_model_renew(struct modal_model *model, const struct array *modes,
                       const struct array *matrix, const struct array *interaction)
{
    multiply(model, model->from_slopes.values, model->inverse.values, model->actuators,
             matrix->values, model->slopes);
    model->slopes_factor = resident_floats(&model->rooms[0], &model->from_slopes);
    if (interaction->values)
        multiply(model, model->from_command.values, model->slopes_factor, model->slopes,
                 interaction->values, model->actuators);
    else
        memcpy(model->from_command.values, model->inverse.values,
               array_count(&model->inverse) * sizeof(float));
    model->command_factor = resident_floats(&model->rooms[1], &model->from_command);
    parallel_run(DIVIDE_UP(model->modes, BAND), (size_t)BAND * model->actuators, describe_bands,
                 &(struct describing){model, modes->values});
}

void modal_model_free(struct modal_model *model)
{
    array_free(&model->inverse);
    array_free(&model->from_slopes);
    array_free(&model->from_command);
    matrix_free(&model->rooms[0]);
    matrix_free(&model->rooms[1]);
    matrix_free(&model->reaches);
    matrix_free(&model->weights);
    matrix_free(&model->noises);
    *model = (struct modal_model){0};
}
