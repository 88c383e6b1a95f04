#include "rtc/supervisor/task_model.h"

#include "ao/model/facts.h"
#include "rtc/parameters/layout.h"

#include <stdlib.h>
#include <string.h>

#define INTERACTION "control.interaction"

struct fit {
    struct system_model model;
    struct model_facts facts;
    struct error failure; /* ERROR_NONE if there is a model */
    uint64_t stamp, revision;
    int references; /* under the lock */
};

struct loan {
    struct system_model model;
    struct fit *fit;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct fit *newest;
static uint64_t stamps;

static void drop_fit(struct fit *fit)
{
    if (!fit || --fit->references > 0)
        return;
    model_free(&fit->model);
    free(fit);
}

static double read_number(void *config, const char *key)
{
    return config_text(config, key) ? config_number(config, key) : NAN;
}

static bool renew_fit(struct snapshot *snapshot, const struct system_layout *layout, struct error *error)
{
    struct model_facts facts;
    model_facts_read(&facts, layout, read_number, snapshot->setup.config);
    uint64_t revision = snapshot_changed_at(snapshot, INTERACTION);
    if (newest && newest->revision == revision && model_facts_equal(&facts, &newest->facts))
        return true;
    const struct array *interaction = snapshot_array(snapshot, INTERACTION, error);
    if (!interaction)
        return false;
    struct fit *fit = calloc(1, sizeof *fit);
    if (!fit)
        return error_no_memory(error);
    *fit = (struct fit){.facts = facts, .stamp = ++stamps, .revision = revision, .references = 1};
    if (!model_fit(&fit->model, layout, interaction, &facts, &fit->failure) && fit->failure.kind != ERROR_INPUT) {
        *error = fit->failure;
        drop_fit(fit);
        return false;
    }
    drop_fit(newest);
    newest = fit;
    return true;
}

static struct system_model *lend(unsigned needs, struct error *error)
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
    *loan = (struct loan){newest->model, newest};
    newest->references++;
    return &loan->model;
}

struct system_model *task_model(struct snapshot *snapshot, unsigned needs, struct error *error)
{
    struct system_layout layout = {0};
    struct system_model *model = NULL;
    if (task_model_check(snapshot->setup.config, needs, error) && setup_layout(&layout, &snapshot->setup, error)) {
        pthread_mutex_lock(&lock);
        model = renew_fit(snapshot, &layout, error) ? lend(needs, error) : NULL;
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

static bool any_has(const struct config *config, enum config_kind kind, const char *key, const char *value)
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
    model.knows_stroke = any_has(config, CONFIG_MIRROR, "stroke_m", NULL) ||
                         (model.knows_diameter && has_spots && any_has(config, CONFIG_SENSOR, "pixel_arcsec", NULL));
    return model_check(&model, needs, error) &&
           (config_text(config, INTERACTION) ||
            error_input(error, INTERACTION " is not known; run `aortc calibrate all`"));
}
