#include "rtc/supervisor/probe_size.h"

#include "ao/linalg/floats.h"
#include "ao/model/influence.h"
#include "rtc/supervisor/task_model.h"

#include <math.h>

#define SLOPES_FOR_EACH_NM 0.015 /* as a part of their rms, where there is no scale in metres */
#define POWER_FRAMES 48
#define MOST_OF_RANGE 0.02

static int largest_mirror(const struct setup *setup)
{
    int largest = 0;
    for (int i = 1; i < config_device_count(setup->config, CONFIG_MIRROR); i++)
        if (setup->geometry.mirrors[i].actuators > setup->geometry.mirrors[largest].actuators)
            largest = i;
    return largest;
}

static bool find_metres(struct probe_scale *scale, struct snapshot *snapshot)
{
    struct error unused;
    struct system_model *model = task_model(snapshot, MODEL_NEEDS_STROKE, &unused);
    if (model && task_model_stamp(model) != scale->model_stamp) {
        struct influence influence = {0};
        *scale = (struct probe_scale){task_model_stamp(model), .mirror = model->main_mirror};
        if (influence_make(&influence, model, ORIGIN, 0, &unused))
            scale->metres = influence_of_random_signs(&influence, &model->mirrors[scale->mirror]);
        influence_free(&influence);
    }
    task_model_release(model);
    return model && scale->metres > 0;
}

static bool find_slopes(struct probe_scale *scale, struct snapshot *snapshot, struct error *error)
{
    const char *key = "control.interaction";
    if (scale->revision && !task_user_has_set(snapshot, key, scale->revision))
        return true;
    const struct geometry *geometry = &snapshot->setup.geometry;
    const struct array *interaction = snapshot_array(snapshot, key, error);
    if (!interaction)
        return false;
    if (!interaction->values)
        return error_input(error, "the probe needs %s; run `aortc calibrate all`", key);
    int mirror = largest_mirror(&snapshot->setup);
    struct guard_span span = geometry->mirrors[mirror];
    double squares = floats_squares(interaction, 0, geometry->slopes, span.first, span.actuators);
    *scale = (struct probe_scale){.revision = snapshot->revision,
                                  .mirror = mirror,
                                  .slopes = sqrt(squares / geometry->slopes)};
    return true;
}

/* From one frame to the next, and between neighbours, the probe differs by twice its size. It
 * leaves the loop most of each limit. */
static double largest_size(const struct config *config, int mirror, int actuators)
{
    const char *section = config_section(config, CONFIG_MIRROR, mirror);
    double largest = MOST_OF_RANGE * (config_number(config, CONFIG_KEY(section, "max")) -
                                      config_number(config, CONFIG_KEY(section, "min")));
    static const char *const limits[] = {"max_step", "max_difference", "max_sum"};
    const double parts[] = {8, 8, 8.0 * actuators};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        double limit = config_number(config, CONFIG_KEY(section, limits[i]));
        largest = limit > 0 ? fmin(largest, limit / parts[i]) : largest;
    }
    return largest;
}

bool probe_size_choose(struct loop_probe *probe, struct probe_scale *scale,
                       struct snapshot *snapshot, const struct history_look *look,
                       struct error *error)
{
    const struct config *config = snapshot->setup.config;
    double nm = config_number(config, "supervisor.probe_nm");
    if (nm == 0)
        return error_input(error, "it needs the probe, and supervisor.probe_nm is 0");
    if (!find_metres(scale, snapshot) && !find_slopes(scale, snapshot, error))
        return false;
    double size = scale->metres > 0
                      ? nm * 1e-9 / scale->metres
                      : nm * SLOPES_FOR_EACH_NM / scale->slopes *
                            sqrt(history_power(look->end - POWER_FRAMES, POWER_FRAMES));
    if (!(size > 0 && isfinite(size)))
        return error_input(error, "without mirror.stroke_m, the probe waits for a residual to "
                                  "take its size from");
    struct guard_span span = snapshot->setup.geometry.mirrors[scale->mirror];
    *probe =
        (struct loop_probe){(float)fmin(size, largest_size(config, scale->mirror, span.actuators)),
                            (uint16_t)span.first, (uint16_t)span.actuators};
    return true;
}
