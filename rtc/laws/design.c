#include "rtc/laws/design.h"

#include "base/os/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Below this part of the largest weight, a mode is lost in the rounding of the product. */
#define LEAST_WEIGHT 1e-6
#define ASSUMED_DELAY 8 /* frames; longer than most */

static const struct controller *const controllers[LAW_KINDS] = {[LAW_INTEGRATOR] = &law_integrator,
                                                                [LAW_MODAL] = &law_modal,
                                                                [LAW_IIR] = &law_iir,
                                                                [LAW_POL] = &law_pol};

void *design_array(struct law_design *design, size_t count, size_t size)
{
    void *array = design->array_count < DESIGN_MAX_ARRAYS ? memory_zeroed(count, size) : NULL;
    if (array)
        design->arrays[design->array_count++] = array;
    design->out_of_memory |= !array;
    return array;
}

float *design_copy(struct law_design *design, const float *values, size_t count)
{
    float *copy = values ? design_array(design, count, sizeof *copy) : NULL;
    return copy ? memcpy(copy, values, count * sizeof *copy) : NULL;
}

double *design_unfolding(struct law_design *design)
{
    double *factors = design_array(design, design->lanes, sizeof *factors), largest = 0;
    const float *weights = design->lanes_are_modes ? design->weights : NULL;
    for (int i = 0; weights && i < design->lanes; i++)
        largest = fmax(largest, fabsf(weights[i]));
    for (int i = 0; factors && i < design->lanes; i++)
        factors[i] = !weights                                     ? 1
                     : fabsf(weights[i]) > LEAST_WEIGHT * largest ? 1.0 / weights[i]
                                                                  : 0;
    return factors;
}

static void choose_folding(struct law_design *design, const struct law_spec *spec)
{
    design->actuator_gains = design_copy(design, spec->actuator_gains, design->actuators);
    design->direct = design->controller->has_filter ? design->filters[0].direct : 1;
    if (!law_uses_modes(spec))
        return;
    design->mode_count = spec->mode_count;
    design->weights = design_array(design, spec->mode_count, sizeof(float));
    for (int i = 0; design->weights && i < spec->mode_count; i++) {
        double own =
            law_filters_each_mode(spec) ? filter_row(design->filters, FILTER_FOLDED)[i] : 1;
        design->weights[i] = (float)(own * (spec->mode_gains ? spec->mode_gains[i] : 1));
    }
}

static double mean_size(const float *values, int count)
{
    double sum = 0;
    for (int i = 0; values && i < count; i++)
        sum += fabsf(values[i]);
    return sum > 0 ? sum / count : 1;
}

static bool make_filters(struct law_design *design, const struct law_spec *spec, const char **key,
                         struct error *error)
{
    struct filter filter = {0};
    bool made = filter_create(&filter, spec, key, error) &&
                filter_copy(&design->filters[0], &filter, memory_zeroed, error) &&
                filter_copy(&design->filters[1], &filter, memory_zeroed, error);
    filter_free(&filter);
    return made;
}

static const struct controller *choose_controller(const struct law_spec *spec)
{
    if (spec->vibrations.values && spec->kind != LAW_POL)
        return &law_iir;
    return controllers[spec->kind == LAW_INTEGRATOR && spec->mode_leaks ? LAW_MODAL : spec->kind];
}

static bool build(struct law_design *design, const struct law_spec *spec, bool has_matrix,
                  const char **key, struct error *error)
{
    design->controller = choose_controller(spec);
    if (design->controller->has_filter && !make_filters(design, spec, key, error))
        return false;
    design->lack = law_lack(spec);
    if (design->lack || (law_uses_matrix(spec) && !has_matrix)) {
        design->controller = &law_integrator;
        design->controller->create(design, &(struct law_spec){0});
    } else {
        choose_folding(design, spec);
        design->controller->create(design, spec);
    }
    design->folded_gain = (float)(mean_size(design->weights, design->mode_count) *
                                  mean_size(design->actuator_gains, design->actuators));
    /* Last, since to the controller and the trips the sensor then has its calibrated gain. */
    for (int i = 0; design->weights && spec->optical_gains && i < design->mode_count; i++)
        design->weights[i] /= spec->optical_gains[i];
    if (design->out_of_memory)
        return error_no_memory(error);
    return !design->controller->has_filter ||
           cascade_create(&design->cascade, design->filters, design->lanes, memory_zeroed, error);
}

struct law_design *design_create(const struct law_spec *spec, int actuators, bool has_matrix,
                                 const char **key, struct error *error)
{
    if (!law_check(spec, actuators, key, error))
        return NULL;
    struct law_design *design = memory_zeroed(1, sizeof *design);
    if (!design) {
        error_no_memory(error);
        return NULL;
    }
    design->actuators = design->lanes = actuators;
    /* The delay is the mean lag of a response that may have a long tail. */
    design->settling_frames = 4 + (int)ceil(3 * (spec->has_delay ? spec->delay : ASSUMED_DELAY));
    if (build(design, spec, has_matrix, key, error))
        return design;
    design_destroy(design);
    return NULL;
}

void design_destroy(struct law_design *design)
{
    if (!design)
        return;
    for (int i = 0; i < design->array_count; i++)
        free(design->arrays[i]);
    filter_free(&design->filters[0]);
    filter_free(&design->filters[1]);
    cascade_free(&design->cascade);
    free(design);
}

void design_tune(struct law_design *design, int copy, float gain, float leak)
{
    if (design->controller->has_filter)
        filter_tune(&design->filters[copy], gain, leak);
}

static bool same_values(const float *a, const float *b, int count)
{
    bool same = !a == !b;
    for (int i = 0; same && a && i < count; i++)
        same = a[i] == b[i];
    return same;
}

bool design_folds_alike(const struct law_design *a, const struct law_design *b)
{
    return a->mode_count == b->mode_count && same_values(a->weights, b->weights, a->mode_count) &&
           same_values(a->actuator_gains, b->actuator_gains, a->actuators);
}
