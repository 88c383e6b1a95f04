/* aortc tune: each mode's gain and predictor, from the closed loop's telemetry. */
#include "base/core/log.h"
#include "base/core/quantile.h"
#include "base/files/array_file.h"
#include "tools/background.h"
#include "tools/commands.h"
#include "tools/health.h"
#include "tools/tune/series.h"

#include <string.h>

#define MIN_COUNTED 200
#define GAIN_MARGIN_DB 6
#define PREDICTOR_MARGIN_DB 3 /* it works by raising the gain at high frequencies */
#define DEFAULT_TAPS 8

struct settings {
    int frames, taps, rounds;
    double margin_db;
    bool predictor, continuous, past;
};

/* Mean squares are of the command, summed over the modes. */
struct tuning {
    struct matrix gains, taps; /* one row; (modes, taps) */
    double largest;            /* gain that the margin allows every mode */
    int at_margin, predicted;  /* modes */
    double power_before, power_tuned;
};

static double measured_power(const struct mode_series *series, int counted)
{
    double sum = 0;
    for (int i = 0; i < series->frames; i++)
        if (series->uses[i] == FRAME_COUNTED)
            sum += pow(series->open[i] + series->applied[i], 2);
    return sum / counted;
}

static void tune_mode(struct tuning *tuning, const struct tune_model *model,
                      const struct tune_series *all, int mode, double margin, double *room)
{
    struct mode_loop loop = tune_model_loop(model, mode);
    struct mode_series series = tune_series_of(all, mode);
    double power, weight = model->weights.values[mode];
    double gain = mode_best_gain(&loop, &series, tuning->largest, &power);
    tuning->gains.values[mode] = gain;
    tuning->at_margin += gain >= tuning->largest;
    if (tuning->taps.columns) {
        double left =
            mode_fit_predictor(&loop, &series, gain, margin, matrix_row(&tuning->taps, mode),
                               tuning->taps.columns, room);
        tuning->predicted += left < 1;
        power *= left;
    }
    tuning->power_before += weight * measured_power(&series, all->counted);
    tuning->power_tuned += weight * power;
}

static bool tune_modes(struct tuning *tuning, const struct settings *settings,
                       const struct tune_model *model, const struct tune_series *series,
                       struct error *error)
{
    int modes = series->open.rows;
    double margin = pow(10, settings->margin_db / 20) * model->loudest;
    struct matrix room = {0};
    bool done = matrix_zeros(&tuning->gains, 1, modes, error) &&
                matrix_zeros(&tuning->taps, modes, settings->taps, error) &&
                matrix_zeros(&room, 1, series->frames, error);
    tuning->largest = 1;
    for (int mode = 0; done && mode < modes; mode++) {
        struct mode_loop loop = tune_model_loop(model, mode);
        if (!mode_is_robust(&loop, tuning->largest, &(double){1}, 1, margin))
            tuning->largest = mode_largest_gain(&loop, margin);
    }
    for (int mode = 0; done && mode < modes; mode++)
        tune_mode(tuning, model, series, mode, margin, room.values);
    matrix_free(&room);
    return done;
}

/* As control.filter: one section for each mode, its taps and then a denominator of 1. */
static bool save_filter(struct calibration *run, const struct matrix *taps,
                        struct calibrate_file file, struct error *error)
{
    struct matrix sections = {0};
    struct array filter = {0};
    bool done = matrix_zeros(&sections, taps->rows, 2 * taps->columns, error);
    for (int mode = 0; done && mode < taps->rows; mode++) {
        memcpy(matrix_row(&sections, mode), matrix_row(taps, mode), taps->columns * sizeof(double));
        matrix_row(&sections, mode)[taps->columns] = 1;
    }
    done = done && matrix_to_array(&filter, &sections, AS_IS, error);
    file.kind = CALIBRATION_FILTER;
    file.array = &(struct array){3, {taps->rows, 1, sections.columns}, filter.values, PIXEL_F32};
    done = done && calibrate_save(run, file, error);
    matrix_free(&sections);
    array_free(&filter);
    return done;
}

/* An old predictor goes first, since it was checked with the old gains alone. */
static bool save(struct calibration *run, const struct tune_model *model,
                 const struct tuning *tuning, int counted, struct error *error)
{
    const struct settings *settings = run->settings;
    const struct array_card cards[] = {
        {CARD_LOOP_GAIN, "the control.gain that it is for", .number = model->gain},
        {"LAW", "that it is for", .text = json_member_text(run->status, "law")},
        {"DELAY", "[frames] that it is for", .number = model->loop.delay},
        {"MARGIN", "[dB] of stability", .number = settings->margin_db},
        {"FRAMES", "frames judged", .number = counted},
    };
    struct array row = {0};
    bool done = matrix_to_array(&row, &tuning->gains, AS_IS, error);
    for (int mode = 0; done && mode < tuning->gains.columns; mode++)
        row.values[mode] /= (float)model->gain;
    const struct array gains = {1, {tuning->gains.columns}, row.values, PIXEL_F32};
    struct calibrate_file file = {CALIBRATION_MODE_GAINS, "", &gains, cards, COUNT_OF(cards)};
    const struct array gain = {1, {1}, &(float){(float)model->gain}, PIXEL_F32};
    done = done &&
           calibrate_write(run, (struct calibrate_file){CALIBRATION_GAIN, .array = &gain}, error) &&
           calibrate_drop(run, CALIBRATION_FILTER, "", error) && calibrate_save(run, file, error) &&
           (!settings->predictor || save_filter(run, &tuning->taps, file, error));
    array_free(&row);
    return done;
}

static void report(struct calibration *run, const struct tuning *tuning,
                   const struct tune_series *series, int round)
{
    int modes = tuning->gains.columns;
    double *gains = tuning->gains.values;
    double before = sqrt(tuning->power_before), after = sqrt(tuning->power_tuned);
    json_t *figures = json_pack(
        "{sisisisisosfsisisoso}", "rounds", round, "frames", series->counted, "gaps", series->gaps,
        "modes", modes, "gains",
        json_from_numbers(tuning->gains.values, matrix_count(&tuning->gains)), "largest_gain",
        tuning->largest, "at_margin", tuning->at_margin, "predicted", tuning->predicted,
        "residual_before", json_from_number(before), "residual_tuned", json_from_number(after));
    char predicted[48] = "";
    if (tuning->taps.columns)
        snprintf(predicted, sizeof predicted, ", %d predicted", tuning->predicted);
    double least = quantile(gains, modes, 0), most = quantile(gains, modes, 1);
    calibrate_report(run, "", figures,
                     "gains from %.2g to %.2g, median %.2g; of %d modes, %d at the margin%s. The "
                     "measured residual should go from %.3g to %.3g rms; from %d frames",
                     least, most, quantile(gains, modes, 0.5), modes, tuning->at_margin, predicted,
                     before, after, series->counted);
}

static bool check_series(const struct tune_series *series, struct error *error)
{
    double power = 0;
    for (int mode = 0; mode < series->open.rows; mode++) {
        struct mode_series one = tune_series_of(series, mode);
        power += measured_power(&one, series->counted);
    }
    if (series->counted < MIN_COUNTED)
        return error_runtime(error,
                             "only %d frames were in closed loop and clear of the %d gaps, and %d "
                             "are needed; check the light and the camera, or raise --frames",
                             series->counted, series->gaps, MIN_COUNTED);
    return power > 0 || error_runtime(error, "every slope was 0; check the light");
}

/* `*rounds` counts those that were saved. In a continuous run, poor telemetry only skips one.
 * A loop that has diverged looks as if it needed more gain, so the service's verdict comes first.
 */
static bool tune_once(struct calibration *run, struct tune_model *model, int *rounds,
                      struct error *error)
{
    const struct settings *settings = run->settings;
    enum series_source source = settings->past         ? SERIES_PAST
                                : settings->continuous ? SERIES_PATIENT
                                                       : SERIES_NEXT;
    struct tune_series series = {0};
    struct tuning tuning = {0};
    bool done = tune_model_update(model, run, error) &&
                tune_series_take(&series, run, model, settings->frames, source, error);
    if (done && check_series(&series, error) &&
        health_await_verdict(run->client, &calibrate_interrupted, error)) {
        done = calibrate_get_number(run, "control", "", "gain", &model->gain, error) &&
               tune_modes(&tuning, settings, model, &series, error) &&
               save(run, model, &tuning, series.counted, error);
        if (done)
            report(run, &tuning, &series, ++*rounds);
    } else if (done && (done = settings->continuous)) {
        log_warning("%s", error->text);
    }
    tune_series_free(&series);
    matrix_free(&tuning.gains);
    matrix_free(&tuning.taps);
    return done;
}

/* All rounds save into one set, which becomes current however the run ends. */
static bool run_tune(struct calibration *run, struct error *error)
{
    const struct settings *settings = run->settings;
    if (settings->predictor && strcmp(json_member_text(run->status, "law"), "pol") != 0)
        return error_input(error,
                           "a predictor needs control.law = pol; restart the service with it");
    struct tune_model model = {0};
    int rounds = 0;
    bool done;
    background_enter(run->status, (int)run->size.actuators);
    do
        done = tune_once(run, &model, &rounds, error);
    while (done && settings->continuous && (!settings->rounds || rounds < settings->rounds));
    tune_model_free(&model);
    if (!done && rounds && !calibrate_interrupted)
        calibrate_commit(run, &(struct error){0});
    return done || (rounds && calibrate_interrupted);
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
        {"predictor", NULL, "Also fit a predictor for each mode; needs control.law = pol",
         .flag = &settings->predictor},
        {"taps", "N", "Past frames that the predictor weighs (default: 8)",
         .integer = &settings->taps, .min = 2, .max = TUNE_MAX_TAPS},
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
        settings->taps = DEFAULT_TAPS;
    if (!settings->margin_db)
        settings->margin_db = settings->predictor ? PREDICTOR_MARGIN_DB : GAIN_MARGIN_DB;
    return !(settings->past && settings->continuous) ||
           error_input(error, "--past tunes once, so it does not go with --continuous or --rounds");
}

const struct calibrate_step calibrate_tune = {
    .name = "tune",
    .summary = "The best gain for each mode, in closed loop",
    .about =
        "Finds the best gain for each mode from the closed loop's telemetry and its delay, within\n"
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
