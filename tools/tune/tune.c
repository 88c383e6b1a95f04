/* aortc tune: each mode's gain, leak and predictor, from the closed loop's telemetry. */
#include "base/core/log.h"
#include "base/core/quantile.h"
#include "base/os/interrupt.h"
#include "config/keys.h"
#include "tools/background.h"
#include "tools/commands.h"
#include "tools/loop_watch.h"
#include "tools/tune/frames.h"
#include "tools/tune/saving.h"

#include <stdlib.h>
#include <string.h>

struct settings {
    int frames, taps, rounds;
    double margin_db;
    bool predictor, continuous, past, keep_leak;
};

/* The first of `room` becomes each mode's whole gain, and the second its leak. */
static void list_settings(double room[2][MAX_ACTUATORS], const struct tuning_request *request,
                          const struct tuning *tuning)
{
    const float *leaks =
        tuning->mode_leaks.values ? tuning->mode_leaks.values : request->law.mode_leaks;
    for (int i = 0; i < request->law.mode_count; i++) {
        room[0][i] = request->gain * tuning->mode_gains.values[i];
        room[1][i] = leaks ? leaks[i] : request->leak;
    }
}

static void report(struct calibration *run, const struct tuning_request *request,
                   const struct tuning *tuning, const struct series *series, int round)
{
    int modes = request->law.mode_count, counted = series_counted(series);
    double room[2][MAX_ACTUATORS], *gains = room[0], *leaks = room[1];
    list_settings(room, request, tuning);
    double before = sqrt(series_power(series)), after = sqrt(tuning->power_tuned);
    json_t *figures =
        json_pack("{sisisisisososfsisisoso}", "rounds", round, "frames", counted, "gaps",
                  series->gaps, "modes", modes, "gains", json_from_numbers(gains, modes), "leaks",
                  json_from_numbers(leaks, modes), "largest_gain", tuning->largest, "at_margin",
                  tuning->at_margin, "predicted", tuning->predicted, "residual_before",
                  json_from_number(before), "residual_tuned", json_from_number(after));
    char predicted[48] = "";
    if (request->taps)
        snprintf(predicted, sizeof predicted, ", %d predicted", tuning->predicted);
    double least = quantile(gains, modes, 0), most = quantile(gains, modes, 1);
    calibrate_report(
        run, "", figures,
        "gains from %.2g to %.2g, median %.2g, and a median leak of %.2g; of %d modes, "
        "%d at the margin%s. The measured residual should go from %.3g to %.3g rms; "
        "from %d frames",
        least, most, quantile(gains, modes, 0.5), quantile(leaks, modes, 0.5), modes,
        tuning->at_margin, predicted, before, after, counted);
}

/* Any other is a choice of the user's. */
static bool is_usual_leak(double leak)
{
    const struct config_key *key = config_keys;
    while (strcmp(key->section, "control") != 0 || strcmp(key->name, "leak") != 0)
        key++;
    return leak == strtod(key->fallback, NULL);
}

static bool ask_request(struct tune_model *model, struct calibration *run, struct error *error)
{
    const struct settings *settings = run->settings;
    struct tuning_request *request = &model->request;
    if (!tune_model_ask_law(model, run, error))
        return false;
    request->margin_db = settings->margin_db;
    request->gains = true;
    request->leaks =
        !settings->keep_leak && !request->law.mode_leaks && is_usual_leak(request->leak);
    request->taps = settings->taps;
    if (settings->predictor && request->law.kind != LAW_POL)
        return error_input(error, "a predictor needs control.law = pol; run `aortc ctl set "
                                  "control.law pol` first");
    return !settings->predictor || !request->law.filter.values ||
           error_input(error,
                       "a predictor would replace your own control.filter; take that away first");
}

static bool tune(struct tuning *tuning, const struct tuning_request *request,
                 const struct series *series, struct error *error)
{
    return tuning_make(tuning, request, series, error) &&
           ((!tuning->unsafe_tuned && tuning->largest > 0) ||
            error_input(error,
                        "no gain leaves every mode a margin of %g dB under this law; narrow its "
                        "notches, change its filter, or lower --margin",
                        request->margin_db));
}

/* A loop that has diverged looks as if it needed more gain, so the service's verdict comes first.
 */
static bool check_telemetry(struct calibration *run, const struct series *series,
                            struct error *error)
{
    if (tuning_check_series(series, error))
        return loop_watch_verdict(run->client, error);
    struct error cause = *error;
    return error_runtime(error, "%s; check the light and the camera, or raise --frames",
                         cause.text);
}

/* `*rounds` counts those that were saved. In a continuous run, poor telemetry or another
 * calibration only skips one. */
static bool tune_once(struct calibration *run, struct tune_model *model, int *rounds,
                      struct error *error)
{
    const struct settings *settings = run->settings;
    enum frames_source source = settings->past         ? FRAMES_PAST
                                : settings->continuous ? FRAMES_PATIENT
                                                       : FRAMES_NEXT;
    struct series series = {0};
    struct tuning tuning = {0};
    bool taken = tune_model_ask_matrices(model, run, error) && ask_request(model, run, error) &&
                 tune_frames_take(&series, run, model, settings->frames, source, error);
    bool skipped = taken && !check_telemetry(run, &series, error);
    bool done = taken && !skipped && ask_request(model, run, error) &&
                tune(&tuning, &model->request, &series, error) &&
                tune_save(run, model, &tuning, series_counted(&series), &skipped, error);
    if (done)
        report(run, &model->request, &tuning, &series, ++*rounds);
    else if ((done = skipped && settings->continuous))
        log_warning("%s", error->text);
    series_free(&series);
    tuning_free(&tuning);
    return done;
}

/* What has been saved becomes current however the run ends. */
static bool run_tune(struct calibration *run, struct error *error)
{
    const struct settings *settings = run->settings;
    struct tune_model model = {0};
    int rounds = 0;
    bool done;
    background_enter(run->status, run->options.socket, (int)run->size.actuators);
    do
        done = tune_once(run, &model, &rounds, error);
    while (done && settings->continuous && (!settings->rounds || rounds < settings->rounds));
    tune_model_free(&model);
    done = done || (rounds && interrupt_came());
    return tune_finish(run, done ? error : &(struct error){0}) && done;
}

static size_t list_options(void *memory, struct command_option *rows)
{
    struct settings *settings = memory;
    settings->frames = 4096;
    const struct command_option table[] = {
        {"frames", "N", "Frames of telemetry (default: 4096)", .integer = &settings->frames,
         .min = 256, .max = 1e6},
        {"past", NULL, "Take the frames that have just gone by, and do not wait",
         .flag = &settings->past},
        {"margin", "DB", "By how much the real gain may be off (default: 6; with a predictor 3)",
         .number = &settings->margin_db, .min = 0.5, .max = 40},
        {"keep-leak", NULL, "Leave every mode at control.leak, even if that is the default",
         .flag = &settings->keep_leak},
        {"predictor", NULL, "Also fit a predictor for each mode; needs control.law = pol",
         .flag = &settings->predictor},
        {"taps", "N", "Past frames that the predictor weighs (default: 8)",
         .integer = &settings->taps, .min = 2, .max = LAW_MAX_TAPS},
        {"continuous", NULL, "Tune again and again, until interrupted",
         .flag = &settings->continuous},
        {"rounds", "N", "Tune so many times", .integer = &settings->rounds, .min = 1, .max = 1e9},
    };
    memcpy(rows, table, sizeof table);
    return COUNT_OF(table);
}

static bool check_options(void *memory, bool *offline, struct error *error)
{
    struct settings *settings = memory;
    *offline = false;
    settings->continuous |= settings->rounds > 0;
    settings->predictor |= settings->taps > 0;
    if (settings->predictor && !settings->taps)
        settings->taps = TUNING_TAPS;
    if (!settings->margin_db)
        settings->margin_db = settings->predictor ? TUNING_PREDICTOR_MARGIN_DB : TUNING_MARGIN_DB;
    return !(settings->past && settings->continuous) ||
           error_input(error, "--past tunes once, so it does not go with --continuous or --rounds");
}

const struct calibrate_step calibrate_tune = {
    .name = "tune",
    .summary = "The best gain and leak for each mode, in closed loop",
    .about =
        "Finds each mode's best gain and leak from the closed loop's telemetry and its law, "
        "within\n"
        "a margin of stability. It saves them in a new calibration set and puts them into use.",
    .example = "aortc tune --continuous",
    .settings_bytes = sizeof(struct settings),
    .options = list_options,
    .check = check_options,
    .states = STATE_BIT(STATE_CLOSED),
    .needs_boxes = true,
    .needs_mirror = true,
    .run = run_tune,
};

bool command_tune(int argc, char **argv, struct error *error)
{
    return calibrate_command(&calibrate_tune, argc, argv, error);
}
