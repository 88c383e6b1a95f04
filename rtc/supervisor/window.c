#include "rtc/supervisor/window.h"

#include "base/core/common.h"
#include "rtc/parameters/spec.h"

#include <stdlib.h>
#include <string.h>

#define CAPACITY (WINDOW_FRAMES + 512) /* so that old frames go in large steps */
#define MOST_FROM_A_RECORD 16          /* frames, with those that were missed before it */
#define MODEL_KEYS 3

const char *const window_keys[] = {"control.modes", "control.matrix", "control.interaction",
                                   "control.delay", NULL};

static bool make_model(struct window *window, struct snapshot *snapshot, struct error *error)
{
    const struct array *arrays[MODEL_KEYS];
    for (int i = 0; i < MODEL_KEYS; i++) {
        if (!(arrays[i] = snapshot_array(snapshot, window_keys[i], error)))
            return false;
        if (!arrays[i]->values && i < MODEL_KEYS - 1)
            return error_input(error, "%s is not set; `aortc calibrate control` makes it",
                               window_keys[i]);
    }
    if (modal_model_make(&window->model, arrays[0], arrays[1], arrays[2], error))
        return true;
    modal_model_free(&window->model);
    return false;
}

static bool follow_series(struct window *window, const struct setup *setup, struct error *error)
{
    if (!config_text(setup->config, "control.delay"))
        return error_input(error, "control.delay is not known; run `aortc calibrate latency`");
    struct loop_spec spec = setup_loop_spec(setup);
    if (spec.disturbance.shapes)
        return error_input(error, "mirror.disturbance moves the mirror");
    float bias[MAX_ACTUATORS] = {0};
    for (enum loop_shape shape = 0; shape < LOOP_SHAPES; shape++)
        for (int i = 0; shape != LOOP_PARK && spec.shapes[shape] && i < setup->geometry.actuators;
             i++)
            bias[i] += spec.shapes[shape][i];
    double delay = config_number(setup->config, "control.delay");
    struct series *series = &window->series;
    const struct geometry *geometry = &setup->geometry;
    bool same = series->model && series->delay == delay_of_loop(delay);
    for (int i = 0; same && i < geometry->actuators; i++)
        same = series->bias[i] == bias[i];
    if (same)
        return true;
    series_free(series);
    free(window->record);
    window->next = UINT64_MAX;
    window->record = malloc(telemetry_record_bytes(geometry->slopes, geometry->actuators));
    return (window->record || error_no_memory(error)) &&
           series_create(series, &window->model, delay, bias, CAPACITY, error);
}

void window_follow(struct window *window, struct snapshot *snapshot)
{
    if (window->revision == snapshot->revision)
        return;
    for (int i = 0; i < MODEL_KEYS; i++)
        if (snapshot_changed_at(snapshot, window_keys[i]) > window->revision)
            window_free(window);
    window->revision = snapshot->revision;
    if (!(window->model.weights.values || make_model(window, snapshot, &window->lack)) ||
        !follow_series(window, &snapshot->setup, &window->lack))
        series_free(&window->series);
}

void window_read(struct window *window, const struct ring *records)
{
    struct series *series = &window->series;
    struct ring_geometry size = ring_geometry(records);
    if (!series->model || (int)size.slopes != series->slopes.columns)
        return;
    uint64_t end = ring_count(records);
    uint64_t index = GREATER(LESSER(window->next, end), end - LESSER(end, WINDOW_FRAMES));
    const struct telemetry_record *record = window->record;
    for (; index < end; index++) {
        if (ring_read(records, index, window->record,
                      telemetry_record_bytes(size.slopes, size.actuators)) != RING_OK)
            continue;
        if (record->state != STATE_CLOSED) {
            series_keep(series, record->state == STATE_HOLD ? series->frames : 0);
            continue;
        }
        if (series->frames > CAPACITY - MOST_FROM_A_RECORD)
            series_keep(series, WINDOW_FRAMES);
        series_add(series,
                   (struct series_frame){index, record->frame, record->values, record->clipped});
    }
    window->next = end;
}

const struct series *window_series(struct window *window, int frames, struct error *error)
{
    struct series *series = &window->series;
    if (!series->model) {
        *error = window->lack;
        return NULL;
    }
    series_keep(series, WINDOW_FRAMES);
    series_project(series);
    if (series_counted(series) >= frames)
        return series;
    error_format(error, ERROR_RUNTIME, "it has %d of the %d frames in closed loop that it needs",
                 series_counted(series), frames);
    return NULL;
}

void window_forget(struct window *window)
{
    window->next = UINT64_MAX;
    series_keep(&window->series, 0);
}

void window_free(struct window *window)
{
    series_free(&window->series);
    modal_model_free(&window->model);
    free(window->record);
    *window = (struct window){0};
}
