#include "ao/registration/blend.h"

#include "ao/registration/moves.h"
#include "base/core/parallel.h"

#include <stdlib.h>

#define REACH 1.3         /* pitches */
#define LEAST_WEIGHT 0.01 /* of the sum */

/* Shepard's weights, which give an actuator that has not moved just its own. */
static struct blend blend_at(const struct model_mirror *mirror, struct place place)
{
    struct blend near = {0}, blend = {0};
    float sum = 0, kept = 0;
    for (int i = 0; i < mirror->actuators && near.count < BLEND_MOST; i++) {
        double square = place_distance_squared(mirror->grid[i], place) + 1e-9;
        if (!(square < REACH * REACH) || mirror->strengths[i] != 1)
            continue;
        near.sources[near.count] = mirror->first_actuator + i;
        sum += near.weights[near.count++] = (float)(1 / (square * square));
    }
    for (int k = 0; k < near.count; k++)
        if (near.weights[k] > LEAST_WEIGHT * sum) {
            blend.sources[blend.count] = near.sources[k];
            kept += blend.weights[blend.count++] = near.weights[k];
        }
    for (int k = 0; k < blend.count; k++)
        blend.weights[k] /= kept;
    return blend;
}

struct blending {
    const struct model_mirror *old, *new;
    struct blend *blends; /* of this mirror */
};

static bool blend_actuators(void *context, int first, int end)
{
    const struct blending *job = context;
    const struct model_mirror *old = job->old, *new = job->new;
    bool moves = new->has_bumps && !registration_equal(old->registration, new->registration);
    struct affine back =
        affine_chain(model_grid_to_plane(new), affine_inverse(model_grid_to_plane(old)));
    for (int i = first; i < end; i++)
        job->blends[i] = moves && new->strengths[i] != 0
                             ? blend_at(old, affine_apply(back, new->grid[i]))
                             : (struct blend){1, {new->first_actuator + i}, {1}};
    return true;
}

struct blend *blend_make(const struct system_model *from, const struct system_model *to,
                         struct error *error)
{
    struct blend *blends = calloc(to->actuators, sizeof *blends);
    if (!blends) {
        error_no_memory(error);
        return NULL;
    }
    for (int index = 0; index < to->mirror_count; index++) {
        const struct model_mirror *new = &to->mirrors[index];
        parallel_run(new->actuators, new->actuators, blend_actuators,
                     &(struct blending){&from->mirrors[index], new, blends + new->first_actuator});
    }
    return blends;
}
