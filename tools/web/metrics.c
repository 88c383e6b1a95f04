/* /metrics: the status in Prometheus's text format, in its base units. */
#include "base/core/common.h"
#include "tools/web/web.h"

#include <stdlib.h>
#include <string.h>

#define TEXT_FORMAT "text/plain; version=0.0.4; charset=utf-8"
#define MOST_LABELS 2

/* The samples of a metric are the numbers that its path leads to. A step of the path is a member's
 * name, an index, or `*` for every member; each `*` gives the next label its value. */
static const struct metric {
    const char *name, *path, *help;
    const char *labels[MOST_LABELS];
    double divisor; /* 0 for none */
} metrics[] = {
    {"up", "up", .help = "Whether the service answers"},
    {"info", "info/*/*", "The version and the engine", .labels = {"version", "engine"}},
    {"state", "states/*", "1 for the state of the loop", .labels = {"state"}},
    {"trip_cause", "causes/*", "Why the loop is in a fault or on hold", .labels = {"cause"}},
    {"warnings", "warning_count", .help = "Warnings in the status"},
    {"frames_total", "frames", .help = "Frames used"},
    {"frames_lost_total", "frames_lost", .help = "Frames that were damaged or never came"},
    {"frames_skipped_total", "frames_skipped", .help = "Frames overtaken by a newer one"},
    {"pixels_saturated_total", "pixels_saturated", .help = "Saturated pixels in all frames"},
    {"commands_total", "commands", .help = "Commands sent"},
    {"commands_clipped_total", "commands_clipped", .help = "Commands that the guard limited"},
    {"commands_refused_total", "commands_refused", .help = "Commands that were not finite"},
    {"trips_total", "trips", .help = "Faults, and holds that the loop imposed"},
    {"divergence_checks_total", "divergence_checks", .help = "Checks of a loop in doubt"},
    {"generation", "generation", .help = "The number of the parameters in use"},
    {"latency_seconds", "latency_us/*", "Percentiles since the last change of state",
     .labels = {"statistic"}, .divisor = 1e6},
    {"light", "light", .help = "The mean of a box in the latest frame, in calibrated counts"},
    {"slope_rms", "residuals/*", "Of the last few frames", .labels = {"sensor"}},
    {"slope_ratio", "slope_ratio", .help = "The rms slope over that of the first closed frame"},
    {"camera_reading", "camera_readings/*/*", "A driver's own figure",
     .labels = {"camera", "reading"}},
    {"key", "keys/*", "The value of a live key, in its own unit", .labels = {"key"}},
    {"task_running", "tasks_running/*", "Whether a task is running", .labels = {"task"}},
    {"task_changes_total", "tasks/*/changes", "Changes that a task made", .labels = {"task"}},
    {"task_taken_back_total", "tasks/*/taken_back", "Changes that were undone", .labels = {"task"}},
    {"r0_meters", "sky/r0_m", .help = "Fried's parameter at 500 nm"},
    {"seeing_arcseconds", "sky/seeing_arcsec", .help = "At 500 nm"},
    {"wind_x_meters_per_second", "sky/wind_m_s/0", .help = "Of the strongest layer"},
    {"wind_y_meters_per_second", "sky/wind_m_s/1", .help = "Of the strongest layer"},
    {"strehl_ratio", "sky/strehl", .help = "Estimated for the target"},
    {"residual_meters", "sky/residual_nm", "The rms of the wavefront", .divisor = 1e9},
    {"optical_gain_ratio", "sky/optical_gain", .help = "The mean over the modes"},
    {"shift_x_pitches", "sky/registration/shift/0", .help = "Of the mirror since its calibration"},
    {"shift_y_pitches", "sky/registration/shift/1", .help = "Of the mirror since its calibration"},
    {"rotation_degrees", "sky/registration/rotation_deg", .help = "Of the mirror, likewise"},
    {"magnification_ratio", "sky/registration/magnification", .help = "Of the mirror, likewise"},
    {"vibration_hertz", "sky/vibrations_hz/*", "A line that is rejected", .labels = {"line"}},
    {"layer_height_meters", "sky/layers/*/0", "Of a turbulent layer", .labels = {"layer"}},
    {"layer_ratio", "sky/layers/*/1", "A layer's part of the turbulence", .labels = {"layer"}},
};

struct walk {
    FILE *out;
    const struct metric *metric;
    const char *labels[MOST_LABELS];
    bool announced;
};

static void print_label(FILE *out, const char *name, const char *value)
{
    fprintf(out, "%s=\"", name);
    for (; *value; value++)
        if (*value == '\n')
            fputs("\\n", out);
        else
            fprintf(out, strchr("\\\"", *value) ? "\\%c" : "%c", *value);
    fputc('"', out);
}

static void print_sample(struct walk *walk, double value)
{
    const struct metric *metric = walk->metric;
    if (!walk->announced)
        fprintf(walk->out, "# HELP aortc_%s %s\n# TYPE aortc_%s %s\n", metric->name, metric->help,
                metric->name, strstr(metric->name, "_total") ? "counter" : "gauge");
    walk->announced = true;
    fprintf(walk->out, "aortc_%s", metric->name);
    for (int i = 0; i < MOST_LABELS && walk->labels[i]; i++) {
        fputc(i ? ',' : '{', walk->out);
        print_label(walk->out, metric->labels[i], walk->labels[i]);
    }
    fprintf(walk->out, "%s %.15g\n", *metric->labels ? "}" : "",
            metric->divisor ? value / metric->divisor : value);
}

/* What is null has no sample, so that a plot shows a gap rather than a zero. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than a path of the table
static void follow(struct walk *walk, json_t *node, const char *path, int label)
{
    size_t length = strcspn(path, "/"), index;
    const char *rest = path + length + (path[length] == '/');
    json_t *member;
    char number[24];
    if (!*path) {
        if (json_is_number(node) || json_is_boolean(node))
            print_sample(walk, json_number_value(node) + json_is_true(node));
    } else if (*path != '*') {
        member = json_is_array(node) ? json_array_get(node, *path - '0')
                                     : json_object_getn(node, path, length);
        follow(walk, member, rest, label);
    } else if (label < MOST_LABELS) {
        json_object_foreach (node, walk->labels[label], member)
            follow(walk, member, rest, label + 1);
        json_array_foreach (node, index, member) {
            snprintf(number, sizeof number, "%zu", index);
            walk->labels[label] = number;
            follow(walk, member, rest, label + 1);
        }
        walk->labels[label] = NULL;
    }
}

static json_t *add_object(json_t *facts, const char *name)
{
    json_t *object = json_object();
    return json_object_set_new(facts, name, object) == 0 ? object : NULL;
}

/* Text and lists, as numbers under names. */
static void add_from_status(json_t *facts, const json_t *status)
{
    json_t *states = add_object(facts, "states"), *running = add_object(facts, "tasks_running"),
           *readings = add_object(facts, "camera_readings"), *each;
    const char *name;
    size_t index;
    for (enum state state = 0; state <= STATE_FAULT; state++)
        json_object_set_new(states, state_name(state), json_boolean(state == client_state(status)));
    if (*json_member_text(status, "cause"))
        json_object_set(add_object(facts, "causes"), json_member_text(status, "cause"),
                        json_true());
    json_object_foreach (json_object_get(status, "tasks"), name, each)
        json_object_set_new(running, name,
                            json_boolean(strcmp(json_member_text(each, "state"), "running") == 0));
    json_array_foreach (json_object_get(status, "cameras"), index, each)
        json_object_set(readings, json_member_text(each, "name"),
                        json_object_get(each, "readings"));
    json_object_update_new(
        facts, json_pack("{s{s{sb}} sI}", "info", json_member_text(status, "version"),
                         json_member_text(status, "engine"), true, "warning_count",
                         (json_int_t)json_array_size(json_object_get(status, "warnings"))));
}

static void add_live_keys(json_t *keys, json_t *table)
{
    const char *name;
    json_t *key;
    json_object_foreach (table, name, key)
        if (json_is_true(json_object_get(key, "live")) &&
            json_is_true(json_object_get(key, "applies")))
            json_object_set(keys, name, json_object_get(key, "value"));
}

static void add_residuals(json_t *residuals, struct web *web)
{
    const struct monitor *monitor = &web->frames.monitor;
    const struct system_layout *layout = &monitor->system.layout;
    timing_update(&web->frames.timing, monitor);
    if (web->frames.timing.stale || !frame_summary_take(&web->frames.summary, monitor))
        return;
    for (int i = 0; i < layout->sensor_count; i++)
        json_object_set_new(residuals, layout->sensors[i].name,
                            json_from_number(web->frames.summary.residuals[i]));
}

static void print_metrics(FILE *out, struct web *web)
{
    struct monitor *monitor = &web->frames.monitor;
    monitor_expire(monitor); /* Prometheus takes a sample to be of the time of its request */
    bool up = monitor_refresh(monitor, &(struct error){0});
    json_t *facts = json_pack("{sb}", "up", up);
    if (up) {
        json_object_update(facts, monitor->status);
        add_from_status(facts, monitor->status);
        add_live_keys(add_object(facts, "keys"), monitor->system.keys);
        add_residuals(add_object(facts, "residuals"), web);
    }
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        follow(&(struct walk){.out = out, .metric = &metrics[i]}, facts, metrics[i].path, 0);
    json_decref(facts);
}

bool web_metrics(struct web *web, struct exchange *exchange)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *out = open_memstream(&text, &bytes);
    if (out) {
        pthread_mutex_lock(&web->frames.lock);
        print_metrics(out, web);
        pthread_mutex_unlock(&web->frames.lock);
    }
    bool queued = out && fclose(out) == 0 ? http_send(exchange, TEXT_FORMAT, text, bytes)
                                          : http_refuse(exchange, HTTP_CONFLICT, "out of memory");
    free(text);
    return queued;
}
