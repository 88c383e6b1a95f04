#include "rtc/supervisor/window.h"

#include <stdlib.h>

#define CAPACITY (TASK_MOST_FRAMES + 512) /* so that old frames go in large steps */
#define MOST_FROM_A_RECORD 16             /* frames, with those that were missed before it */
#define MODEL_KEYS 3

const char *const window_keys[] = {"control.modes", "control.matrix", "control.interaction",
                                   "control.delay", NULL};

bool window_check(const struct config *config, struct error *error)
{
    for (int i = 0; i < MODEL_KEYS - 1; i++)
        if (!config_text(config, window_keys[i]))
            return error_input(error, "%s is not set; `aortc calibrate control` makes it",
                               window_keys[i]);
    return true;
}

/* Frames that were projected by the old model stay as they are. */
static bool follow_model(struct window *window, struct snapshot *snapshot, struct error *error)
{
    bool changed = !window->revision;
    for (int i = 0; i < MODEL_KEYS; i++)
        changed |= snapshot_changed_at(snapshot, window_keys[i]) > window->revision;
    if (!changed)
        return true;
    const struct array *arrays[MODEL_KEYS];
    for (int i = 0; i < MODEL_KEYS; i++)
        if (!(arrays[i] = snapshot_array(snapshot, window_keys[i], error)))
            return false;
    bool same_modes = window->revision &&
                      snapshot_changed_at(snapshot, window_keys[0]) <= window->revision &&
                      window->model.slopes == snapshot->setup.geometry.slopes;
    window->revision = snapshot->revision;
    if (same_modes)
        return modal_model_renew(&window->model, arrays[0], arrays[1], arrays[2], error);
    series_free(&window->series);
    modal_model_free(&window->model);
    return modal_model_make(&window->model, arrays[0], arrays[1], arrays[2], error);
}

static bool follow_series(struct window *window, const struct setup *setup,
                          const struct history_look *look, struct error *error)
{
    static const float no_bias[MAX_ACTUATORS];
    struct series *series = &window->series;
    if (series->model && window->start == look->start)
        return true;
    series_free(series);
    free(window->values);
    window->start = window->next = look->start;
    window->values =
        malloc((setup->geometry.slopes + 2 * (size_t)setup->geometry.actuators) * sizeof(float));
    bool made = (window->values || error_no_memory(error)) &&
                series_create(series, &window->model, config_number(setup->config, "control.delay"),
                              no_bias, CAPACITY, error);
    series->added = window->added;
    return made;
}

static void read_history(struct window *window, const struct history_look *look)
{
    struct series *series = &window->series;
    int slopes = window->model.slopes, actuators = window->model.actuators;
    uint64_t place = GREATER(window->next, look->end - LESSER(look->end, TASK_MOST_FRAMES));
    for (struct history_frame frame; place < look->end; place++) {
        if (!history_read(place, &frame, window->values, slopes, actuators))
            continue;
        if (series->frames > CAPACITY - MOST_FROM_A_RECORD)
            series_keep(series, TASK_MOST_FRAMES);
        series_add(series,
                   (struct series_frame){frame.index, frame.number, window->values, frame.clipped,
                                         window->values + slopes + actuators});
    }
    window->next = look->end;
    window->added = series->added;
    series_keep(series, TASK_MOST_FRAMES);
    series_project(series);
}

const struct series *window_series(struct window *window, struct snapshot *snapshot,
                                   const struct history_look *look, int frames, struct error *error)
{
    if (!follow_model(window, snapshot, error) ||
        !follow_series(window, &snapshot->setup, look, error)) {
        window_free(window);
        return NULL;
    }
    series_set_optical_gains(&window->series,
                             snapshot->setup.arrays[PARAMETER_OPTICAL_GAINS].values);
    read_history(window, look);
    if (!solver_in_use->check(error)) {
        window_free(window);
        return NULL;
    }
    if (series_counted(&window->series) >= frames)
        return &window->series;
    error_format(error, ERROR_INPUT, "it has %d of the %d frames in closed loop that it needs",
                 series_counted(&window->series), frames);
    return NULL;
}

void window_free(struct window *window)
{
    series_free(&window->series);
    modal_model_free(&window->model);
    free(window->values);
    *window = (struct window){.added = window->added};
}
