/* Carries out a plan of steps on the running service. */
#include "base/core/log.h"
#include "base/core/text.h"
#include "base/os/interrupt.h"
#include "tools/calibrate/calibrate.h"
#include "tools/calibrate/sets.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#define SKY_FRAMES 4000

bool calibrate_check_state(const struct calibration *run, unsigned states, struct error *error)
{
    enum state state = client_state(run->status);
    return state > STATE_FAULT || states & STATE_BIT(state) ||
           error_runtime(error, "refused while the state is %s; run %s`aortc ctl %s` first",
                         state_name(state), state == STATE_FAULT ? "`aortc ctl reset` and " : "",
                         states & STATE_BIT(STATE_OPEN) ? "open" : "close");
}

static bool check_step(const struct calibration *run, const struct calibrate_step *step,
                       struct error *error)
{
    if (step->needs_mirror && !run->size.actuators)
        return error_runtime(error, "there is no mirror; set mirror.driver and mirror.actuators");
    return calibrate_check_state(run, step->states, error);
}

static bool check_boxes(const struct calibration *run, const struct calibrate_step *step,
                        struct error *error)
{
    for (int i = 0; step->needs_boxes && i < run->layout.sensor_count; i++)
        if (calibrate_is_chosen(run, &run->layout.sensors[i]) && !run->layout.sensors[i].slopes)
            return error_runtime(error, "the sensor %s%shas no boxes; run `aortc calibrate spots`",
                                 run->layout.sensors[i].name,
                                 *run->layout.sensors[i].name ? " " : "");
    return true;
}

/* A measurement waits for the command to stop changing. */
static bool check_still(const struct calibration *run, const struct calibrate_step *step,
                        struct error *error)
{
    return !step->frames || !(step->states & STATE_BIT(STATE_OPEN)) ||
           calibrate_check_undisturbed(run, error);
}

/* Every step's needs are checked before the first replaces anything. */
static bool check_plan(const struct calibration *run, const struct calibrate_plan *plan,
                       struct error *error)
{
    for (size_t i = 0; i < plan->count; i++) {
        const struct calibrate_step *step = plan->items[i].step;
        if (!check_step(run, step, error) || !check_still(run, step, error) ||
            (i == 0 && !check_boxes(run, step, error)))
            return error_prefix(error, "%s: ", step->name);
    }
    return !run->options.name || sets_check_unused(run->sets, run->options.name, error);
}

static int choose_frames(const struct calibrate_options *options, const struct calibrate_step *step)
{
    if (!options->sky)
        return options->frames ? options->frames : step->frames;
    int frames = options->frames ? options->frames : SKY_FRAMES;
    return GREATER((int)(step->sky_share * frames), step->frames);
}

static bool run_step(struct calibration *run, struct error *error)
{
    run->frames = choose_frames(&run->options, run->step);
    if (run->reader)
        telemetry_reader_catch_up(run->reader);
    bool done = interrupt_check(error) && check_boxes(run, run->step, error) &&
                (!run->client || !run->step->frames || calibrate_check_unpoked(run, error)) &&
                run->step->run(run, error);
    if (done)
        calibrate_progress(run, 1);
    calibrate_end_progress(run);
    return done || error_prefix(error, "%s: ", run->step->name);
}

bool calibrate_run_quietly(struct calibration *run, const struct calibrate_step *step,
                           struct error *error)
{
    const struct calibrate_step *own = run->step;
    void *settings = run->settings;
    bool json = run->options.json;
    for (size_t i = 0; i < run->plan->count; i++)
        if (run->plan->items[i].step == step)
            run->settings = run->plan->items[i].settings;
    run->step = step;
    run->quiet = run->options.json = true;
    bool done = step->run(run, error) || error_prefix(error, "%s: ", step->name);
    json_object_del(run->results, step->name);
    run->quiet = false;
    run->options.json = json;
    run->step = own;
    run->settings = settings;
    return done;
}

/* The loop opens before the first step, so that every step sees the mirror at its flat. */
static bool run_steps(struct calibration *run, const struct calibrate_plan *plan,
                      struct error *error)
{
    bool opens = false;
    if (run->client)
        calibrate_find_source(run);
    for (size_t i = 0; i < plan->count; i++)
        opens |= plan->items[i].step->moves_mirror;
    if (opens && !calibrate_request(run, "open", error))
        return false;
    for (size_t i = 0; i < plan->count; i++) {
        run->step = plan->items[i].step;
        run->settings = plan->items[i].settings;
        run->states = opens ? STATE_BIT(STATE_OPEN) : run->step->states;
        if (!run_step(run, error))
            return false;
    }
    return true;
}

static bool could_close_the_loop(const struct calibration *run)
{
    char control[PATH_MAX];
    return json_object_get(run->before, "control.matrix") ||
           (*run->parent && calibration_path(control, run->parent, CALIBRATION_CONTROL, "") &&
            access(control, F_OK) == 0);
}

/* A set that can close the loop is worth more than half of a new one, and a step that failed while
 * saving may have left a file that the service refuses. What spoilt one step may have spoilt those
 * before it. Nothing is deleted. */
static void salvage(struct calibration *run)
{
    struct error error;
    if (!*run->fresh)
        return;
    bool whole = !calibrate_has_saved(run) && !run->doubted;
    if (whole && !could_close_the_loop(run)) {
        if (calibrate_commit(run, &error))
            log_warning("the steps that were finished are saved, and stay in use");
        return;
    }
    if (!calibrate_reload(run, run->before, &error))
        log_warning("the current set has not changed, but was not loaded again: %s", error.text);
    else if (*run->parent)
        log_warning("the set %s is in use again", basename(run->parent));
    if (whole)
        log_warning("to go on from the steps that were finished, run `aortc calibrate use %s`",
                    basename(run->fresh));
}

/* Such as that the camera's settings are no longer those of the dark. */
static void repeat_warnings(const struct calibration *run, const struct calibrate_step *step)
{
    size_t i;
    const json_t *warning;
    json_array_foreach (json_object_get(run->status, "warnings"), i, warning)
        if (step != &calibrate_dark)
            log_warning("%s", json_is_string(warning) ? json_string_value(warning) : "");
}

/* A delay that this run has not measured may be out of date, so it gets a frame to spare. */
static bool assume_lags(struct calibration *run, struct error *error)
{
    double delay = -1;
    if (!calibrate_get_number(run, "control", "", "delay", &delay, error))
        return false;
    if (run->options.settle >= 0)
        run->lags = (struct lags){1, run->options.settle + 1};
    else if (delay >= 0)
        run->lags = (struct lags){1, (int)ceil(delay) + 1};
    return true;
}

static bool run_into_set(struct calibration *run, const struct calibrate_plan *plan,
                         struct error *error)
{
    int claim = sets_claim(run->sets, error);
    if (claim < 0)
        return false;
    bool done = sets_adopt(run->sets, error);
    sets_current(run->sets, run->parent); /* again, now that it cannot change */
    done = done && calibrate_follow_removals(run, run->before, error) &&
           run_steps(run, plan, error) && calibrate_commit(run, error);
    if (!done)
        salvage(run);
    close(claim);
    return done;
}

/* For the service's log of events, which otherwise sees only the keys that a calibration sets. */
static void note(const struct calibration *run, const char *news, const char *detail)
{
    char text[sizeof(struct error) + PATH_MAX] = "";
    for (size_t i = 0; i < run->plan->count; i++)
        text_append(text, sizeof text, "%s%s", i ? ", " : "", run->plan->items[i].step->name);
    text_append(text, sizeof text, ": %s%s", news, detail);
    json_decref(client_request(
        run->client,
        json_pack("{sssbso}", "command", "note", "calibration", true, "text", json_from_text(text)),
        &(struct error){0}));
}

static bool run_online(struct calibration *run, const struct calibrate_plan *plan,
                       struct error *error)
{
    run->client = client_connect(run->options.socket, error);
    if (!run->client || !calibrate_attach(run, error))
        return false;
    sets_folder_of(run->status, run->sets);
    if (!check_plan(run, plan, error) || !assume_lags(run, error))
        return false;
    repeat_warnings(run, plan->items[0].step);
    interrupt_catch(true);
    signal(SIGXFSZ, SIG_IGN); /* `ulimit -f` is then a full disk like any other */
    sets_current(run->sets, run->parent);
    run->before = calibrate_values_in_use(run);
    note(run, "begun", "");
    /* A tuning may go on all night, so it claims the sets by itself, and only to save. */
    bool done =
        plan->items[0].step->saves_nothing || plan->items[0].step == &calibrate_tune
            ? calibrate_follow_removals(run, run->before, error) && run_steps(run, plan, error)
            : run_into_set(run, plan, error);
    char set[PATH_MAX];
    sets_current(run->sets, set);
    if (done)
        note(run, *set ? "done; the set is " : "done", basename(set));
    else
        note(run, "failed: ", error->text);
    json_decref(run->before);
    return done;
}

bool calibrate_run(struct calibration *run, const struct calibrate_plan *plan, struct error *error)
{
    run->plan = plan;
    run->results = json_object();
    run->saved_steps = json_array();
    bool done = ((run->results && run->saved_steps) || error_no_memory(error)) &&
                (plan->offline ? run_steps(run, plan, error) : run_online(run, plan, error));
    if (done && run->options.json)
        json_print(run->results);
    json_decref(run->results);
    json_decref(run->saved_steps);
    layout_free(&run->layout);
    json_decref(run->status);
    telemetry_reader_close(run->reader);
    client_close(run->client);
    return done;
}
