#include "rtc/loop/generations.h"

#include "base/core/hash.h"
#include "base/os/memory.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool check_shape(const struct generations *generations, enum loop_shape which,
                        const float *shape, struct error *error)
{
    if (which == LOOP_FLAT)
        return guard_check_shape(&generations->limits, shape, generations->actuators, error) ||
               (!shape && error_prefix(error, "without a flat it is zero, and then "));
    if (which == LOOP_PARK && shape)
        return guard_check_park(&generations->limits, shape, generations->actuators, error);
    for (int i = 0; shape && i < generations->actuators; i++)
        if (!isfinite(shape[i]))
            return error_input(error, "actuator %d (counting from 0) is not finite", i);
    return true;
}

static void keep_shape(struct generations *generations, enum loop_shape which, const float *shape)
{
    for (int i = 0; i < generations->actuators; i++)
        generations->shapes[which][i] = shape ? shape[i] : 0;
    if (which == LOOP_PARK)
        generations->has_park = shape;
}

static void fill_shapes(const struct generations *generations, struct generation *generation)
{
    float *const *shapes = generations->shapes;
    for (int i = 0; i < generations->actuators; i++) {
        double sum = shapes[LOOP_FLAT][i];
        for (int which = LOOP_POKE; which < LOOP_SHAPES; which++)
            sum += shapes[which][i];
        generation->bias[i] = (float)fmin(fmax(sum, -FLT_MAX), FLT_MAX);
        generation->park[i] = shapes[generations->has_park ? LOOP_PARK : LOOP_FLAT][i];
    }
}

/* Replaces the caller's shapes by a copy whose pages are all present. */
static bool copy_disturbance(struct disturbance *disturbance, int actuators, struct error *error)
{
    size_t count = disturbance->steps * actuators;
    for (size_t i = 0; i < count; i++)
        if (!isfinite(disturbance->shapes[i]))
            return error_input(error, "step %zu (counting from 0) is not finite", i / actuators);
    float *copy = count ? memory_zeroed(count, sizeof(float)) : NULL;
    if (count && !copy)
        return error_no_memory(error);
    disturbance->shapes = count ? memcpy(copy, disturbance->shapes, count * sizeof(float)) : NULL;
    return true;
}

static uint64_t light_scale_of(const struct generations *generations,
                               const struct engine_sensor *sensor)
{
    const float *images[] = {sensor->dark, sensor->flat_field, sensor->bad_pixels, sensor->weights};
    uint64_t hash = HASH_START;
    for (size_t i = 0; i < COUNT_OF(images); i++)
        hash = hash_bytes(hash + 1, images[i], images[i] ? generations->pixels * sizeof(float) : 0);
    for (int i = 0; i < generations->sensors; i++) {
        struct sensor_levels levels = sensor->levels[i];
        float cuts[] = {levels.threshold, levels.relative, (float)levels.brightest};
        hash = hash_bytes(hash, cuts, sizeof cuts);
    }
    return hash;
}

static bool load_sensor(struct generations *generations, int bank,
                        const struct engine_sensor *sensor, struct error *error)
{
    for (int i = 0; i < generations->sensors; i++)
        snr_load(&generations->samples[i], bank, sensor, i);
    return engine_load_sensor(generations->engine, bank, sensor, error);
}

/* With the filter that the output thread is not using. */
static void tune_law(struct generation *generation)
{
    struct law_setting *law = &generation->law;
    *law = (struct law_setting){law->design, 1 - law->filter, generation->settings.gain,
                                generation->settings.leak};
    design_tune(law->design, law->filter, law->gain, law->leak);
}

static void use_law(struct generation *generation, const struct law_upload *law)
{
    generation->law.design = law->design;
    generation->matrix_bank = law->matrix_bank;
    generation->has_matrix = law->has_matrix;
    tune_law(generation);
}

static bool load_first_law(struct generations *generations, const struct loop_spec *spec,
                           struct error *error)
{
    const char *lack = law_lack(&spec->law);
    if (lack && spec->start_closed && spec->matrix)
        return error_input(error, "%s", lack);
    generations->target =
        (struct law_target){generations->engine, generations->actuators,
                            engine_slope_count(&spec->engine), spec->engine.consumes_matrices};
    if (!upload_law(&generations->law, &(struct law_upload){0}, &generations->target, &spec->law,
                    spec->matrix, ALL_NEW, error))
        return false;
    use_law(&generations->pair[1], &generations->law);
    return true;
}

static bool allocate(struct generations *generations, struct error *error)
{
    bool allocated = true;
    for (int which = 0; which < LOOP_SHAPES; which++) {
        generations->shapes[which] = memory_zeroed(generations->actuators, sizeof(float));
        allocated = allocated && generations->shapes[which];
    }
    for (int copy = 0; copy < 2; copy++) {
        struct generation *generation = &generations->pair[copy];
        generation->bias = memory_zeroed(generations->actuators, sizeof(float));
        generation->park = memory_zeroed(generations->actuators, sizeof(float));
        allocated = allocated && generation->bias && generation->park;
    }
    return allocated || error_no_memory(error);
}

bool generations_init(struct generations *generations, const struct loop_spec *spec,
                      struct engine *engine, struct event *news, struct error *error)
{
    *generations = (struct generations){.mailbox.news = news,
                                        .engine = engine,
                                        .actuators = spec->engine.actuators,
                                        .pixels = (size_t)spec->engine.width * spec->engine.height,
                                        .sensors = engine_sensor_count(&spec->engine),
                                        .limits = spec->limits,
                                        .drafting = PTHREAD_MUTEX_INITIALIZER,
                                        .number = 1};
    if (!allocate(generations, error))
        return false;
    for (int which = 0; which < LOOP_SHAPES; which++) {
        if (!check_shape(generations, which, spec->shapes[which], error))
            return false;
        keep_shape(generations, which, spec->shapes[which]);
    }
    struct generation *first = &generations->pair[1];
    struct disturbance disturbance = spec->disturbance;
    if (!copy_disturbance(&disturbance, generations->actuators, error))
        return false;
    first->disturbance = disturbance;
    first->number = 1;
    first->settings = spec->settings;
    first->light_scale = light_scale_of(generations, &spec->sensor);
    fill_shapes(generations, first);
    return offload_create(&first->offload, &spec->offload, error) &&
           snr_create(generations->samples, &spec->engine, error) &&
           load_sensor(generations, 0, &spec->sensor, error) &&
           load_first_law(generations, spec, error);
}

void generations_free(struct generations *generations)
{
    free(generations->pair[generations->number % 2].disturbance.shapes);
    free(generations->pair[generations->number % 2].offload);
    upload_free(&generations->law, NULL);
    for (int i = 0; i < generations->sensors; i++)
        snr_free(&generations->samples[i]);
    for (int which = 0; which < LOOP_SHAPES; which++)
        free(generations->shapes[which]);
    for (int copy = 0; copy < 2; copy++) {
        free(generations->pair[copy].bias);
        free(generations->pair[copy].park);
    }
}

/* Takes the lock, which publish() gives back. */
static struct generation *draft(struct generations *generations)
{
    pthread_mutex_lock(&generations->drafting);
    uint64_t number = generations->number;
    struct generation *next = &generations->pair[(number + 1) % 2];
    struct generation copy = generations->pair[number % 2];
    copy.number++;
    copy.bias = next->bias;
    copy.park = next->park;
    *next = copy;
    return next;
}

static struct loop_change publish(struct generations *generations, struct generation *next)
{
    fill_shapes(generations, next);
    mailbox_send(&generations->mailbox, next);
    generations->number = next->number;
    struct loop_change change = {next->number, next->first_record, next->first_frame};
    pthread_mutex_unlock(&generations->drafting);
    return change;
}

/* What an update has made, apart from the generations. The switch leaves the old things here. */
struct makings {
    struct disturbance disturbance;
    struct offload *offload;
    struct law_upload law;
    uint64_t light_scale;
};

static bool check_update(const struct generations *generations, const struct loop_update *update,
                         struct error *error)
{
    const struct loop_settings *settings = update->settings;
    if (settings && (!isfinite(settings->gain) || !isfinite(settings->leak)))
        return error_input(error, "the gain and the leak must be finite");
    for (int which = 0; which < LOOP_SHAPES; which++)
        if (update->reshapes[which] &&
            !check_shape(generations, which, update->shapes[which], error))
            return false;
    return true;
}

/* Into the engine's spare banks. The law comes last, since it may consume its matrix. */
static bool make(struct makings *made, struct generations *generations,
                 const struct loop_update *update, struct error *error)
{
    struct disturbance copy = update->disturbance ? *update->disturbance : (struct disturbance){0};
    if (!copy_disturbance(&copy, generations->actuators, error))
        return false;
    made->disturbance = copy;
    if (update->sensor)
        made->light_scale = light_scale_of(generations, update->sensor);
    return (!update->offload || offload_create(&made->offload, update->offload, error)) &&
           (!update->sensor ||
            load_sensor(generations, 1 - generations->sensor_bank, update->sensor, error)) &&
           (!update->law || upload_law(&made->law, &generations->law, &generations->target,
                                       update->law, update->matrix, update->news, error));
}

#define EXCHANGE(one, other)                                                                       \
    do {                                                                                           \
        __typeof__(one) kept = (one);                                                              \
        (one) = (other);                                                                           \
        (other) = kept;                                                                            \
    } while (0)

static struct loop_change switch_over(struct generations *generations,
                                      const struct loop_update *update, struct makings *made)
{
    struct generation *next = draft(generations);
    for (int which = 0; which < LOOP_SHAPES; which++)
        if (update->reshapes[which])
            keep_shape(generations, which, update->shapes[which]);
    if (update->disturbance)
        EXCHANGE(next->disturbance, made->disturbance);
    if (update->offload)
        EXCHANGE(next->offload, made->offload);
    if (update->sensor) {
        next->light_scale = made->light_scale;
        next->sensor_bank = generations->sensor_bank = 1 - generations->sensor_bank;
    }
    if (update->settings)
        next->settings = *update->settings;
    if (update->law) {
        EXCHANGE(generations->law, made->law);
        use_law(next, &generations->law);
    } else if (next->settings.gain != next->law.gain || next->settings.leak != next->law.leak) {
        tune_law(next);
    }
    return publish(generations, next);
}

bool generations_update(struct generations *generations, const struct loop_update *update,
                        struct loop_change *change, struct error *error)
{
    struct makings made = {0};
    bool uploaded =
        check_update(generations, update, error) && make(&made, generations, update, error);
    bool ready = uploaded && (!update->confirm || update->confirm(update->context, error));
    if (ready)
        *change = switch_over(generations, update, &made);
    if (uploaded && update->law)
        upload_retire(&made.law, &generations->law, generations->engine);
    free(made.disturbance.shapes);
    free(made.offload);
    return ready;
}
