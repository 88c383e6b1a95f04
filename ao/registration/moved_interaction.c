/* The model has the finest detail, which no interpolation between actuators could give. What it
 * lacks is small, so that is interpolated. */
#include "ao/registration/moved_interaction.h"

#include "ao/linalg/floats.h"
#include "ao/registration/blend.h"
#include "base/core/parallel.h"

#include <stdlib.h>

bool moved_rest(struct array *rest, const struct system_model *calibrated,
                const struct array *measured, struct error *error)
{
    if (!model_interaction(rest, calibrated, error))
        return false;
    for (size_t i = 0, count = array_count(rest); i < count; i++)
        rest->values[i] = measured->values[i] - rest->values[i];
    return true;
}

struct blending {
    const struct array *interaction, *rest;
    const struct blend *blends;
};

static bool add_rest(void *context, int first, int end)
{
    const struct blending *job = context;
    const struct blend *blends = job->blends;
    for (int slope = first; slope < end; slope++) {
        const float *old = floats_row(job->rest, slope);
        float *row = floats_row(job->interaction, slope);
        for (size_t i = 0; i < job->rest->shape[1]; i++) {
            float sum = row[i];
            for (int k = 0; k < blends[i].count; k++)
                sum += blends[i].weights[k] * old[blends[i].sources[k]];
            row[i] = sum;
        }
    }
    return true;
}

bool moved_interaction(struct array *interaction, const struct system_model *model,
                       const struct array *rest, struct error *error)
{
    struct system_model calibrated = *model;
    for (int i = 0; i < model->mirror_count; i++)
        calibrated.mirrors[i].registration = REGISTRATION_NONE;
    struct blend *blends =
        model_interaction(interaction, model, error) ? blend_make(&calibrated, model, error) : NULL;
    if (!blends)
        return false;
    parallel_run(model->slopes, model->actuators, add_rest,
                 &(struct blending){interaction, rest, blends});
    free(blends);
    return true;
}
