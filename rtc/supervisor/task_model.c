/* Once mirrors have moved, control.interaction is no longer the calibration's. Each matrix that is
 * made here is remembered by a hash, with the registration that it is for, so a snapshot tells
 * which is in force even after a change has failed or been taken back. */
#include "rtc/supervisor/task_model.h"

#include "ao/linalg/floats.h"
#include "ao/model/facts.h"
#include "ao/registration/moved_interaction.h"
#include "base/core/hash.h"
#include "rtc/parameters/layout.h"
#include "rtc/supervisor/task.h"

#include <stdlib.h>
#include <string.h>

#define INTERACTION "control.interaction"
#define REMEMBERED 32
#define HASHED_ROWS 16

struct fit {
    struct system_model model;
    struct model_facts facts;
    struct error failure; /* ERROR_NONE if there is a model */
    struct array rest;    /* of the calibration's matrix, from the first move on */
    uint64_t stamp;
    int references;
};

struct loan {
    struct system_model model;
    struct fit *fit;
    struct placement placement;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of all that follows, and of the fits */
static struct fit *newest;
static uint64_t stamps, uses;
static uint64_t calibrated_at; /* the revision at which a user gave the matrix */
static struct placement calibrated;
static struct memory {
    uint64_t hash, used;
    struct placement placement;
} memories[REMEMBERED];

static void drop_fit(struct fit *fit)
{
    if (!fit || --fit->references > 0)
        return;
    model_free(&fit->model);
    array_free(&fit->rest);
    free(fit);
}

static uint64_t hash_matrix(const struct array *matrix)
{
    uint64_t hash = HASH_START;
    for (size_t i = 0; i < HASHED_ROWS; i++)
        hash = hash_bytes(hash, floats_row(matrix, i * matrix->shape[0] / HASHED_ROWS),
                          matrix->shape[1] * sizeof(float));
    return hash;
}

/* NULL while the calibration's matrix is in force. */
static const struct placement *recall(const struct snapshot *snapshot)
{
    if (!snapshot->setup.notes[PARAMETER_INTERACTION][0].from_memory ||
        snapshot_set_by_user(snapshot, INTERACTION))
        return NULL;
    uint64_t hash = hash_matrix(&snapshot->setup.arrays[PARAMETER_INTERACTION]);
    for (struct memory *memory = memories; memory < memories + REMEMBERED; memory++)
        if (memory->used && memory->hash == hash) {
            memory->used = ++uses;
            return &memory->placement;
        }
    return NULL;
}

static void remember(const struct array *interaction, const struct placement *placement)
{
    struct memory *oldest = memories;
    for (struct memory *memory = memories; memory < memories + REMEMBERED; memory++)
        oldest = memory->used < oldest->used ? memory : oldest;
    *oldest = (struct memory){hash_matrix(interaction), ++uses, *placement};
}

static double read_number(void *config, const char *key)
{
    return config_text(config, key) ? config_number(config, key) : NAN;
}

static bool fit_anew(const struct array *interaction, const struct system_layout *layout,
                     const struct model_facts *facts, struct error *error)
{
    struct fit *fit = calloc(1, sizeof *fit);
    if (!fit)
        return error_no_memory(error);
    *fit = (struct fit){.facts = *facts, .stamp = ++stamps, .references = 1};
    bool fitted = model_fit(&fit->model, layout, interaction, facts, &fit->failure);
    *error = fit->failure;
    if (fitted ? newest && newest->rest.values &&
                     !moved_rest(&fit->rest, &fit->model, interaction, error)
               : error->kind != ERROR_INPUT) {
        drop_fit(fit);
        return false;
    }
    drop_fit(newest);
    newest = fit;
    return true;
}

static bool take_calibration(struct snapshot *snapshot, uint64_t revision, struct error *error)
{
    if (revision < calibrated_at)
        return error_runtime(error, INTERACTION " has changed meanwhile");
    drop_fit(newest);
    newest = NULL;
    calibrated_at = revision;
    memset(memories, 0, sizeof memories);
    calibrated = placement_of_calibration(&snapshot->setup);
    return true;
}

static bool renew_fit(struct snapshot *snapshot, const struct system_layout *layout,
                      struct error *error)
{
    struct model_facts facts;
    model_facts_read(&facts, layout, read_number, snapshot->setup.config);
    uint64_t revision = snapshot_changed_at(snapshot, INTERACTION);
    bool is_new =
        (!revision || snapshot_set_by_user(snapshot, INTERACTION)) && revision != calibrated_at;
    if ((is_new || !newest) && !take_calibration(snapshot, revision, error))
        return false;
    if (newest && model_facts_equal(&facts, &newest->facts))
        return true;
    struct array restored = {0};
    bool moved = newest && newest->rest.values;
    const struct array *measured = moved ? &restored : snapshot_array(snapshot, INTERACTION, error);
    bool done = measured &&
                (!moved || moved_interaction(&restored, &newest->model, &newest->rest, error)) &&
                fit_anew(measured, layout, &facts, error);
    array_free(&restored);
    return done;
}

static struct system_model *lend(const struct snapshot *snapshot, unsigned needs,
                                 struct error *error)
{
    if (newest->failure.kind != ERROR_NONE) {
        *error = newest->failure;
        return NULL;
    }
    if (!model_check(&newest->model, needs, error))
        return NULL;
    struct loan *loan = malloc(sizeof *loan);
    if (!loan) {
        error_no_memory(error);
        return NULL;
    }
    const struct placement *moved = recall(snapshot);
    *loan = (struct loan){.fit = newest, .placement = moved ? *moved : calibrated};
    loan->model = placement_apply(&loan->placement, &newest->model);
    newest->references++;
    return &loan->model;
}

struct system_model *task_model(struct snapshot *snapshot, unsigned needs, struct error *error)
{
    struct system_layout layout = {0};
    struct system_model *model = NULL;
    if (task_model_check(snapshot->setup.config, needs, error) &&
        setup_layout(&layout, &snapshot->setup, error)) {
        pthread_mutex_lock(&lock);
        model = renew_fit(snapshot, &layout, error) ? lend(snapshot, needs, error) : NULL;
        pthread_mutex_unlock(&lock);
    }
    layout_free(&layout);
    return model;
}

void task_model_release(struct system_model *model)
{
    if (!model)
        return;
    pthread_mutex_lock(&lock);
    drop_fit(((struct loan *)model)->fit);
    pthread_mutex_unlock(&lock);
    free(model);
}

uint64_t task_model_stamp(const struct system_model *model)
{
    return ((const struct loan *)model)->fit->stamp;
}

struct placement task_model_placement(const struct system_model *model)
{
    return ((const struct loan *)model)->placement;
}

bool task_model_interaction(struct array *interaction, struct snapshot *snapshot,
                            const struct system_model *model, const struct placement *placement,
                            struct error *error)
{
    struct fit *fit = ((const struct loan *)model)->fit;
    const struct array *measured;
    pthread_mutex_lock(&lock);
    bool done = fit == newest || error_runtime(error, "the model has changed meanwhile");
    if (done && !fit->rest.values &&
        !(done = (measured = snapshot_array(snapshot, INTERACTION, error)) &&
                 moved_rest(&fit->rest, &fit->model, measured, error)))
        array_free(&fit->rest);
    pthread_mutex_unlock(&lock);
    struct system_model moved = placement_apply(placement, model);
    if (!done || !moved_interaction(interaction, &moved, &fit->rest, error))
        return false;
    pthread_mutex_lock(&lock);
    remember(interaction, placement);
    pthread_mutex_unlock(&lock);
    return true;
}

static bool any_has(const struct config *config, enum config_kind kind, const char *key,
                    const char *value)
{
    for (int i = 0; i < config_device_count(config, kind); i++) {
        const char *text = config_text(config, CONFIG_KEY(config_section(config, kind, i), key));
        if (text && (!value || strcmp(text, value) == 0))
            return true;
    }
    return false;
}

bool task_model_check(const struct config *config, unsigned needs, struct error *error)
{
    struct system_model model = {.knows_diameter = config_text(config, "telescope.diameter_m")};
    bool has_spots = any_has(config, CONFIG_SENSOR, "type", "shack-hartmann");
    model.sensors[0].method = has_spots ? SENSOR_CENTROID : SENSOR_PYRAMID_SLOPES;
    model.knows_stroke =
        any_has(config, CONFIG_MIRROR, "stroke_m", NULL) ||
        (model.knows_diameter && has_spots && any_has(config, CONFIG_SENSOR, "pixel_arcsec", NULL));
    return model_check(&model, needs, error) &&
           (config_text(config, INTERACTION) ||
            error_input(error, INTERACTION " is not known; run `aortc calibrate all`"));
}
