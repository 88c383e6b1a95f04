/* aortc calibrate: runs steps that measure, save and put into use. */
#include "tools/calibrate.h"

#include "base/common.h"
#include "tools/commands.h"
#include "tools/options.h"

#include <string.h>
#include <unistd.h>

#define DEFAULT_CUTOFF 0.05
#define DEFAULT_SETTLE 3

/* In the order that `all` takes them. */
static const struct {
    const struct calibrate_step *step;
    bool in_all;
} table[] = {
    {&calibrate_dark, false},
    {&calibrate_reference, true},
    {&calibrate_interaction, true},
    {&calibrate_control, true},
};

struct plan {
    const struct calibrate_step *steps[COUNT_OF(table)];
    size_t count;
    bool moves_mirror;
};

static bool make_plan(struct plan *plan, const char *name, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        const struct calibrate_step *step = table[i].step;
        if (strcmp(name, step->name) != 0 && !(table[i].in_all && strcmp(name, "all") == 0))
            continue;
        plan->steps[plan->count++] = step;
        plan->moves_mirror |= step->moves_mirror;
    }
    return plan->count ||
           error_input(error, "unknown step \"%s\"; `aortc calibrate --help` lists them", name);
}

static bool check_step(const struct calibration *run, const struct calibrate_step *step,
                       const char *state, struct error *error)
{
    if (step->needs_boxes && !run->size.slopes)
        return error_runtime(error, "the sensor has no boxes; set sensor.boxes or sensor.grid");
    if (step->needs_mirror && !run->size.actuators)
        return error_runtime(error, "there is no mirror; set mirror.driver and mirror.actuators");
    for (enum state other = STATE_IDLE; other <= STATE_FAULT; other++)
        if (strcmp(state, state_name(other)) == 0 && !(step->states & STATE_BIT(other)))
            return error_runtime(error,
                                 "refused while the state is %s; run %s`aortc ctl open` first",
                                 state, other == STATE_FAULT ? "`aortc ctl reset` and " : "");
    return true;
}

/* Every step's needs are checked before the first replaces anything. */
static bool check_plan(const struct calibration *run, const struct plan *plan, const char *state,
                       struct error *error)
{
    for (size_t i = 0; i < plan->count; i++)
        if (!check_step(run, plan->steps[i], state, error))
            return error_prefix(error, "%s: ", plan->steps[i]->name);
    return true;
}

/* A measurement waits for the command to stop changing. */
static bool check_still(const struct calibration *run, struct error *error)
{
    json_t *reply = client_get(run->client, "mirror.disturbance", error);
    bool still = json_is_null(json_object_get(reply, "value"));
    if (reply && !still)
        error_runtime(
            error,
            "a disturbance moves the mirror; run `aortc ctl set mirror.disturbance \"\"` first");
    json_decref(reply);
    return still;
}

/* The loop opens before the first step, so that every step sees the mirror at its flat. */
static bool run_steps(struct calibration *run, const struct plan *plan, struct error *error)
{
    if (plan->moves_mirror) {
        json_t *reply = client_command(run->client, "open", error);
        if (!reply)
            return false;
        json_decref(reply);
    }
    for (size_t i = 0; i < plan->count; i++) {
        run->step = plan->steps[i];
        run->frames = run->options.frames ? run->options.frames : run->step->frames;
        run->states = plan->moves_mirror ? STATE_BIT(STATE_OPEN) : run->step->states;
        feed_catch_up(run->feed);
        bool done = run->step->run(run, error);
        calibrate_end_progress(run);
        if (!done)
            return error_prefix(error, "%s: ", run->step->name);
    }
    if (run->options.json)
        json_print(run->results);
    return true;
}

static bool run_plan(struct calibration *run, const struct plan *plan, const json_t *status,
                     struct error *error)
{
    run->size = feed_geometry(run->feed);
    run->status = status;
    run->folder = json_member_text(status, "calibration");
    if (!check_plan(run, plan, json_member_text(status, "state"), error) ||
        !check_still(run, error))
        return false;
    int claim = calibrate_claim_folder(run->folder, error);
    if (claim < 0)
        return false;
    run->results = json_object();
    bool done = run->results ? run_steps(run, plan, error) : error_no_memory(error);
    json_decref(run->results);
    close(claim);
    return done;
}

static bool connect_and_run(struct calibration *run, const struct plan *plan,
                            const char *socket_path, struct error *error)
{
    run->client = client_connect(socket_path, error);
    json_t *status = run->client ? client_command(run->client, "status", error) : NULL;
    run->feed = status ? feed_open(run->client, status, error) : NULL;
    bool done = run->feed && run_plan(run, plan, status, error);
    feed_close(run->feed);
    json_decref(status);
    client_close(run->client);
    return done;
}

static const char about[] =
    "Measures on the running service, saves the result in its calibration folder, and puts it\n"
    "into use.\n\n"
    "Steps:\n"
    "  dark          The mean raw frame; shut the light out first\n"
    "  reference     Where the spots lie on the calibration source\n"
    "  interaction   Push and pull each actuator; leaves the loop open\n"
    "  control       Invert the interaction matrix\n"
    "  all           Every step but dark";

bool command_calibrate(int argc, char **argv, struct error *error)
{
    const char *socket_path = NULL;
    struct calibration run = {.options.settle = DEFAULT_SETTLE, .percent_shown = -1};
    struct inverse_limit *limit = &run.options.limit;
    const struct command_option options[] = {
        {"frames", "N", "Frames to average (100; for each push and pull, 10)",
         .integer = &run.options.frames, .min = 1, .max = 1e6},
        {"settle", "N", "Frames to discard after the mirror has moved (3)",
         .integer = &run.options.settle, .min = 0, .max = 1e6},
        {"amplitude", "A", "Of a poke, in command units (2.5% of the mirror's range)",
         .number = &run.options.amplitude, .min = 1e-12, .max = 1e12},
        {"cutoff", "F", "Keep singular values above this fraction of the largest (0.05)",
         .number = &limit->cutoff, .min = INVERSE_MIN_CUTOFF, .max = 1},
        {"modes", "N", "Keep this many singular values instead", .integer = &limit->modes, .min = 1,
         .max = MAX_ACTUATORS},
        option_socket(&socket_path),
        option_json(&run.options.json),
    };
    const struct usage usage = {"aortc calibrate STEP [options]",
                                about,
                                "aortc calibrate all --amplitude 0.02",
                                1,
                                1,
                                options,
                                COUNT_OF(options)};
    struct words words;
    struct plan plan = {0};
    if (!options_parse(&usage, argc, argv, &words, error) ||
        !make_plan(&plan, words.items[0], error))
        return false;
    if (limit->cutoff && limit->modes)
        return error_input(error, "give --cutoff or --modes, not both");
    if (!limit->cutoff)
        limit->cutoff = DEFAULT_CUTOFF;
    return connect_and_run(&run, &plan, socket_path, error);
}
