#include "rtc/loop/generations.h"

#include "base/core/hash.h"
#include "base/os/memory.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool check_shape(const struct parameters *parameters, enum loop_shape which,
                        const float *shape, struct error *error)
{
    if (which == LOOP_FLAT)
        return guard_check_shape(&parameters->limits, shape, parameters->actuators, error) ||
               (!shape && error_prefix(error, "without a flat it is zero, and then "));
    if (which == LOOP_PARK && shape)
        return guard_check_park(&parameters->limits, shape, parameters->actuators, error);
    for (int i = 0; shape && i < parameters->actuators; i++)
        if (!isfinite(shape[i]))
            return error_input(error, "actuator %d (counting from 0) is not finite", i);
    return true;
}

static void keep_shape(struct parameters *parameters, enum loop_shape which, const float *shape)
{
    for (int i = 0; i < parameters->actuators; i++)
        parameters->shapes[which][i] = shape ? shape[i] : 0;
    if (which == LOOP_PARK)
        parameters->has_park = shape;
}

static void fill_shapes(const struct parameters *parameters, struct generation *generation)
{
    float *const *shapes = parameters->shapes;
    for (int i = 0; i < parameters->actuators; i++) {
        double sum = shapes[LOOP_FLAT][i];
        for (int which = LOOP_POKE; which < LOOP_SHAPES; which++)
            sum += shapes[which][i];
        generation->bias[i] = (float)fmin(fmax(sum, -FLT_MAX), FLT_MAX);
        generation->park[i] = shapes[parameters->has_park ? LOOP_PARK : LOOP_FLAT][i];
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

static uint64_t light_scale_of(const struct parameters *parameters,
                               const struct engine_sensor *sensor)
{
    const float *images[] = {sensor->dark, sensor->flat_field, sensor->bad_pixels, sensor->weights};
    uint64_t hash = HASH_START;
    for (size_t i = 0; i < COUNT_OF(images); i++)
        hash = hash_bytes(hash + 1, images[i], images[i] ? parameters->pixels * sizeof(float) : 0);
    for (int i = 0; i < parameters->sensors; i++) {
        struct sensor_levels levels = sensor->levels[i];
        float cuts[] = {levels.threshold, levels.relative, (float)levels.brightest};
        hash = hash_bytes(hash, cuts, sizeof cuts);
    }
    return hash;
}

static bool load_sensor(struct parameters *parameters, int bank, const struct engine_sensor *sensor,
                        struct error *error)
{
    for (int i = 0; i < parameters->sensors; i++)
        snr_load(&parameters->samples[i], bank, sensor, i);
    return engine_load_sensor(parameters->engine, bank, sensor, error);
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

static bool load_first_law(struct parameters *parameters, const struct loop_spec *spec,
                           struct error *error)
{
    const char *lack = law_lack(&spec->law);
    if (lack && spec->start_closed && spec->matrix)
        return error_input(error, "%s", lack);
    parameters->target =
        (struct law_target){parameters->engine, parameters->actuators,
                            engine_slope_count(&spec->engine), spec->engine.consumes_matrices};
    if (!upload_law(&parameters->law, &(struct law_upload){0}, &parameters->target, &spec->law,
                    spec->matrix, ALL_NEW, error))
        return false;
    use_law(&parameters->generations[1], &parameters->law);
    return true;
}

static bool allocate(struct parameters *parameters, struct error *error)
{
    bool allocated = true;
    for (int which = 0; which < LOOP_SHAPES; which++) {
        parameters->shapes[which] = memory_zeroed(parameters->actuators, sizeof(float));
        allocated = allocated && parameters->shapes[which];
    }
    for (int copy = 0; copy < 2; copy++) {
        struct generation *generation = &parameters->generations[copy];
        generation->bias = memory_zeroed(parameters->actuators, sizeof(float));
        generation->park = memory_zeroed(parameters->actuators, sizeof(float));
        allocated = allocated && generation->bias && generation->park;
    }
    return allocated || error_no_memory(error);
}

bool parameters_init(struct parameters *parameters, const struct loop_spec *spec,
                     struct engine *engine, struct event *news, struct error *error)
{
    *parameters = (struct parameters){.mailbox.news = news,
                                      .engine = engine,
                                      .actuators = spec->engine.actuators,
                                      .pixels = (size_t)spec->engine.width * spec->engine.height,
                                      .sensors = GREATER(spec->engine.sensor_count, 1),
                                      .limits = spec->limits,
                                      .sensor_upload = PTHREAD_MUTEX_INITIALIZER,
                                      .matrix_upload = PTHREAD_MUTEX_INITIALIZER,
                                      .drafting = PTHREAD_MUTEX_INITIALIZER,
                                      .number = 1};
    if (!allocate(parameters, error))
        return false;
    for (int which = 0; which < LOOP_SHAPES; which++) {
        if (!check_shape(parameters, which, spec->shapes[which], error))
            return false;
        keep_shape(parameters, which, spec->shapes[which]);
    }
    struct generation *first = &parameters->generations[1];
    struct disturbance disturbance = spec->disturbance;
    if (!copy_disturbance(&disturbance, parameters->actuators, error))
        return false;
    first->disturbance = disturbance;
    first->number = 1;
    first->settings = spec->settings;
    first->light_scale = light_scale_of(parameters, &spec->sensor);
    fill_shapes(parameters, first);
    return offload_create(&first->offload, &spec->offload, error) &&
           snr_create(parameters->samples, &spec->engine, error) &&
           load_sensor(parameters, 0, &spec->sensor, error) &&
           load_first_law(parameters, spec, error);
}

void parameters_free(struct parameters *parameters)
{
    free(parameters->generations[parameters->number % 2].disturbance.shapes);
    free(parameters->generations[parameters->number % 2].offload);
    upload_free(&parameters->law, NULL);
    for (int i = 0; i < parameters->sensors; i++)
        snr_free(&parameters->samples[i]);
    for (int which = 0; which < LOOP_SHAPES; which++)
        free(parameters->shapes[which]);
    for (int copy = 0; copy < 2; copy++) {
        free(parameters->generations[copy].bias);
        free(parameters->generations[copy].park);
    }
}

/* Takes the lock, which publish() gives back. */
static struct generation *draft(struct parameters *parameters)
{
    pthread_mutex_lock(&parameters->drafting);
    uint64_t number = parameters->number;
    struct generation *next = &parameters->generations[(number + 1) % 2];
    struct generation copy = parameters->generations[number % 2];
    copy.number++;
    copy.bias = next->bias;
    copy.park = next->park;
    *next = copy;
    return next;
}

static struct loop_change publish(struct parameters *parameters, struct generation *next)
{
    fill_shapes(parameters, next);
    mailbox_send(&parameters->mailbox, next);
    parameters->number = next->number;
    struct loop_change change = {next->number, next->first_record, next->first_frame};
    pthread_mutex_unlock(&parameters->drafting);
    return change;
}

/* What an update has made, apart from the generations. The switch leaves the old things here. */
struct makings {
    struct disturbance disturbance;
    struct offload *offload;
    struct law_upload law;
    uint64_t light_scale;
};

static bool check_update(const struct parameters *parameters, const struct loop_update *update,
                         struct error *error)
{
    const struct loop_settings *settings = update->settings;
    if (settings && (!isfinite(settings->gain) || !isfinite(settings->leak)))
        return error_input(error, "the gain and the leak must be finite");
    for (int which = 0; which < LOOP_SHAPES; which++)
        if (update->reshapes[which] &&
            !check_shape(parameters, which, update->shapes[which], error))
            return false;
    return true;
}

/* Into the engine's spare banks. The law comes last, since it may consume its matrix. */
static bool make(struct makings *made, struct parameters *parameters,
                 const struct loop_update *update, struct error *error)
{
    struct disturbance copy = update->disturbance ? *update->disturbance : (struct disturbance){0};
    if (!copy_disturbance(&copy, parameters->actuators, error))
        return false;
    made->disturbance = copy;
    if (update->sensor)
        made->light_scale = light_scale_of(parameters, update->sensor);
    return (!update->offload || offload_create(&made->offload, update->offload, error)) &&
           (!update->sensor ||
            load_sensor(parameters, 1 - parameters->sensor_bank, update->sensor, error)) &&
           (!update->law || upload_law(&made->law, &parameters->law, &parameters->target,
                                       update->law, update->matrix, update->news, error));
}

#define EXCHANGE(one, other)                                                                       \
    do {                                                                                           \
        __typeof__(one) kept = (one);                                                              \
        (one) = (other);                                                                           \
        (other) = kept;                                                                            \
    } while (0)

static struct loop_change switch_over(struct parameters *parameters,
                                      const struct loop_update *update, struct makings *made)
{
    struct generation *next = draft(parameters);
    for (int which = 0; which < LOOP_SHAPES; which++)
        if (update->reshapes[which])
            keep_shape(parameters, which, update->shapes[which]);
    if (update->disturbance)
        EXCHANGE(next->disturbance, made->disturbance);
    if (update->offload)
        EXCHANGE(next->offload, made->offload);
    if (update->sensor) {
        next->light_scale = made->light_scale;
        next->sensor_bank = parameters->sensor_bank = 1 - parameters->sensor_bank;
    }
    if (update->settings)
        next->settings = *update->settings;
    if (update->law) {
        EXCHANGE(parameters->law, made->law);
        use_law(next, &parameters->law);
    } else if (next->settings.gain != next->law.gain || next->settings.leak != next->law.leak) {
        tune_law(next);
    }
    return publish(parameters, next);
}

static void retire_law(const struct parameters *parameters, struct law_upload *old)
{
    if (old->matrix_bank != parameters->law.matrix_bank)
        engine_unload_matrix(parameters->engine, old->matrix_bank);
    upload_free(old, &parameters->law);
}

bool parameters_update(struct parameters *parameters, const struct loop_update *update,
                       struct loop_change *change, struct error *error)
{
    if (update->law)
        pthread_mutex_lock(&parameters->matrix_upload);
    if (update->sensor)
        pthread_mutex_lock(&parameters->sensor_upload);
    struct makings made = {0};
    bool ready = check_update(parameters, update, error) && make(&made, parameters, update, error);
    if (ready)
        *change = switch_over(parameters, update, &made);
    if (ready && update->law)
        retire_law(parameters, &made.law);
    free(made.disturbance.shapes);
    free(made.offload);
    if (update->sensor)
        pthread_mutex_unlock(&parameters->sensor_upload);
    if (update->law)
        pthread_mutex_unlock(&parameters->matrix_upload);
    return ready;
}
