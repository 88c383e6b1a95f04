/* The interaction matrix: the least-squares fit of the slopes to the commands that were really
 * sent, one mirror after another. So a clipped pattern still gives true columns. */
#include "base/files/array_file.h"
#include "base/files/array_name.h"
#include "tools/calibrate/delay.h"
#include "tools/calibrate/excitation.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define GOOD_SNR 40 /* of a column, if that takes no more than USUAL_FRAMES */
#define FAIR_SNR 15 /* under this, noise lifts modes that no sensor sees above the usual cutoff */
#define USUAL_FRAMES 3
#define MOST_FRAMES 64
#define SEEN_SNR 6       /* of an actuator's best slope */
#define CHANCE_ONE_IN 50 /* actuators, at most, seem to answer through noise alone */
#define RIDGE 1e-6       /* makes what no pattern moved come out as 0 */
#define POOR_LINEARITY 0.2
#define REPEATS 6 /* patterns that are measured again, where none is spare */

struct settings {
    const char *patterns;
    int count;
};

/* One mirror's. */
struct survey {
    struct excitation excitation;
    struct matrix patterns;
    struct amplitude amplitude;
    int frames;
    struct response response;
    struct matrix columns; /* (free actuators, slopes) */
    struct matrix strokes; /* (1, free actuators): each one's sum of squared commands */
    bool by_modes;         /* so that an actuator's own column says little */
    json_t *clipped, *dead;
    double snr, noise;
    double repeatability; /* the variance of a response's slopes when it is measured again, or 0 */
};

static int frames_for(const struct survey *survey, double snr)
{
    double each = survey->amplitude.snr *
                  sqrt(fmax(1, (double)survey->patterns.rows / survey->excitation.count));
    return (int)fmin(ceil(PUSHPULL_LEAST_FRAMES * pow(snr / each, 2)), MOST_FRAMES);
}

static int choose_frames(const struct survey *survey)
{
    int frames = survey->excitation.run->options.frames;
    if (!frames && !survey->amplitude.snr) /* there may be nothing to wait for */
        frames = MOST_FRAMES / 8;
    if (!frames)
        frames = GREATER(LESSER(frames_for(survey, GOOD_SNR), USUAL_FRAMES),
                         frames_for(survey, FAIR_SNR));
    return GREATER(frames, PUSHPULL_LEAST_FRAMES);
}

/* From frame to frame, moving air changes less than from a push to its pull. */
static bool repeat_some(struct survey *survey, struct pushpull job, struct error *error)
{
    const struct matrix some =
        matrix_rows(&survey->patterns, 0, LESSER(survey->patterns.rows, REPEATS));
    struct response again = {0};
    job.patterns = &some;
    job.progress_from = job.progress_to;
    bool done = pushpull_measure(&survey->excitation, job, &again, error);
    size_t count = (size_t)some.rows * again.slopes.columns;
    for (size_t i = 0; done && i < count; i++)
        survey->repeatability +=
            pow(again.slopes.values[i] - survey->response.slopes.values[i], 2) / 2 / count;
    pushpull_free(&again);
    return done;
}

static bool measure(struct survey *survey, struct error *error)
{
    struct calibration *run = survey->excitation.run;
    const struct layout_mirror *mirror = survey->excitation.mirror;
    bool done = amplitude_choose(&survey->excitation, &survey->patterns, &survey->amplitude, error);
    survey->frames = choose_frames(survey);
    struct pushpull job = {&survey->patterns, survey->amplitude.value, survey->frames,
                           (double)mirror->first_actuator / run->size.actuators,
                           (double)(mirror->first_actuator + mirror->actuators) /
                               run->size.actuators};
    done = done && pushpull_measure(&survey->excitation, job, &survey->response, error) &&
           (survey->by_modes || survey->patterns.rows > survey->excitation.count ||
            repeat_some(survey, job, error));
    return excitation_stop(run, done, error);
}

static bool fit(struct survey *survey, struct error *error)
{
    const struct response *response = &survey->response;
    struct matrix gram = {0};
    bool done = matrix_gram(&gram, &response->commands, TRANSPOSED, error) &&
                matrix_zeros(&survey->strokes, 1, gram.rows, error) &&
                matrix_product(&survey->columns, &response->commands, TRANSPOSED, &response->slopes,
                               AS_IS, error);
    for (int i = 0; done && i < gram.rows; i++) {
        survey->strokes.values[i] = matrix_row(&gram, i)[i];
        matrix_row(&gram, i)[i] += RIDGE * pow(survey->amplitude.value, 2);
    }
    done = done && (matrix_solve(&gram, &survey->columns) ||
                    error_runtime(error, "the commands that were sent cannot be told apart"));
    matrix_free(&gram);
    return done;
}

/* Spare patterns show what the fit leaves: also turbulence, drift and the sensor's bend. This
 * turns the response's slopes into that residual. */
static void add_misfit(struct survey *survey)
{
    struct response *response = &survey->response;
    int spare = response->slopes.rows - survey->excitation.count;
    if (spare > 0)
        matrix_add_product(&response->slopes, -1, &response->commands, AS_IS, &survey->columns,
                           AS_IS);
    for (int i = 0; i < response->slopes.columns; i++) {
        double misfit = 0, *variance = &response->variance.values[i];
        for (int row = 0; spare > 0 && row < response->slopes.rows; row++)
            misfit += pow(matrix_row(&response->slopes, row)[i], 2) / spare;
        *variance = fmax(fmax(*variance, misfit), pow(EXCITATION_SLOPE_ACCURACY, 2));
    }
}

static bool is_clipped(const struct survey *survey, int actuator)
{
    const struct layout_mirror *mirror = survey->excitation.mirror;
    double rounding = 4 * FLT_EPSILON * fmax(fabs(mirror->min), fabs(mirror->max));
    for (int row = 0; row < survey->patterns.rows; row++)
        if (fabs(matrix_row(&survey->response.commands, row)[actuator] -
                 survey->amplitude.value * matrix_row(&survey->patterns, row)[actuator]) > rounding)
            return true;
    return false;
}

static bool is_seen(const struct survey *survey, int actuator)
{
    const double *column = matrix_row(&survey->columns, actuator);
    for (int i = 0; i < survey->columns.columns; i++)
        if (column[i] * column[i] * survey->strokes.values[actuator] >
            SEEN_SNR * SEEN_SNR * survey->response.variance.values[i])
            return true;
    return false;
}

/* A dead actuator's column is only noise, and becomes 0. */
static void inspect(struct survey *survey)
{
    double variance = 0, signal = 0, noise = 0;
    int slopes = survey->columns.columns, seen = 0;
    for (int i = 0; i < slopes; i++)
        variance += survey->response.variance.values[i];
    variance = fmax(variance, slopes * survey->repeatability);
    for (int i = 0; i < survey->excitation.count; i++) {
        json_int_t number =
            survey->excitation.actuators[i] - survey->excitation.mirror->first_actuator;
        if (is_clipped(survey, i))
            json_array_append_new(survey->clipped, json_integer(number));
        if (survey->by_modes || is_seen(survey, i)) {
            signal += pow(matrix_row_norm(&survey->columns, i), 2);
            noise += survey->strokes.values[i] ? variance / survey->strokes.values[i] : 0;
            seen++;
            continue;
        }
        json_array_append_new(survey->dead, json_integer(number));
        matrix_scale_row(&survey->columns, i, 0);
    }
    survey->noise = seen ? sqrt(noise / seen / slopes) : 0;
    survey->snr = noise ? sqrt(fmax(signal / noise - 1, 0)) : 0;
    if (survey->by_modes)
        survey->snr = survey->amplitude.snr * sqrt((double)survey->frames / PUSHPULL_LEAST_FRAMES);
}

static bool check_seen(const struct survey *survey, struct error *error)
{
    int seen = survey->excitation.count - (int)json_array_size(survey->dead);
    return (survey->by_modes ? survey->snr > 0 : seen > survey->excitation.count / CHANCE_ONE_IN) ||
           error_runtime(error,
                         "the sensor saw no response to patterns of %g; check the light, the "
                         "mirror's power and that the air is still, and run `aortc calibrate "
                         "latency`",
                         survey->amplitude.value);
}

static bool judge(const struct survey *survey, struct error *error)
{
    struct calibration *run = survey->excitation.run;
    struct amplitude amplitude = survey->amplitude;
    if (survey->snr < EXCITATION_LEAST_SNR)
        return calibrate_doubt(
            run, error,
            "the matrix is too noisy: its signal-to-noise is %.2f, and must be %d; "
            "still the air, or give more light, more --frames or a larger --amplitude",
            survey->snr, EXCITATION_LEAST_SNR);
    bool bends =
        amplitude.snr >= EXCITATION_LEAST_SNR && fabs(amplitude.linearity - 1) > POOR_LINEARITY;
    return !bends || calibrate_doubt(
                         run, error,
                         "the sensor is far from linear: its gain at an amplitude of %g is %.2f of "
                         "that at half of it; lower --amplitude",
                         amplitude.value, amplitude.linearity);
}

static void report(const struct survey *survey, const char *kind)
{
    struct calibration *run = survey->excitation.run;
    struct amplitude amplitude = survey->amplitude;
    int count = survey->excitation.count;
    calibrate_report(
        run, survey->excitation.mirror->name,
        json_pack("{sosisisisfsisfsosOsO}", "patterns", json_from_text(kind), "pattern_count",
                  survey->patterns.rows, "frames", survey->frames, "discarded",
                  run->lags.last - run->lags.first, "amplitude", amplitude.value, "actuators",
                  survey->excitation.mirror->actuators, "snr", survey->snr, "linearity",
                  json_from_number(amplitude.linearity), "dead", survey->dead, "clipped",
                  survey->clipped),
        "%d of %d actuators seen, signal-to-noise %.0f, linearity %.2f, from %d %s patterns of "
        "amplitude %g and %d frames",
        count - (int)json_array_size(survey->dead), count, survey->snr, amplitude.linearity,
        survey->patterns.rows, kind, amplitude.value, survey->frames);
    calibrate_warn_of(survey->clipped, "actuators whose pokes the guard clipped",
                      "they were measured over the stroke that remained; lower --amplitude, or "
                      "move the flat away from the limits");
    calibrate_warn_of(survey->dead, "dead actuators",
                      "the sensor did not see them move, so their columns are 0; they are stuck, "
                      "outside the beam, or need more --frames");
}

/* All mirrors'. The cards' figures are those of the mirror with the most actuators. */
struct outcome {
    struct array matrix;
    int actuators, frames;
    double amplitude, snr, noise, linearity;
};

static void keep(const struct survey *survey, struct outcome *outcome)
{
    size_t actuators = outcome->matrix.shape[1];
    for (int i = 0; i < survey->excitation.count; i++)
        for (int slope = 0; slope < survey->columns.columns; slope++)
            outcome->matrix.values[slope * actuators + survey->excitation.actuators[i]] =
                (float)matrix_row(&survey->columns, i)[slope];
    if (survey->excitation.count > outcome->actuators)
        *outcome = (struct outcome){outcome->matrix,
                                    survey->excitation.count,
                                    survey->frames,
                                    survey->amplitude.value,
                                    survey->snr,
                                    survey->noise,
                                    survey->amplitude.linearity};
}

static bool survey_mirror(struct calibration *run, const struct layout_mirror *mirror,
                          struct outcome *outcome, struct error *error)
{
    const struct settings *settings = run->settings;
    struct survey survey = {.clipped = json_array(), .dead = json_array()};
    survey.by_modes = patterns_are_modes(settings->patterns);
    bool done = excitation_open(&survey.excitation, run, mirror, error) &&
                patterns_make(&survey.excitation, settings->patterns, settings->count,
                              &survey.patterns, error) &&
                (run->lags.last || delay_find_lags(run, error)) && measure(&survey, error) &&
                fit(&survey, error);
    if (done) {
        add_misfit(&survey);
        inspect(&survey);
    }
    done = done && check_seen(&survey, error) && judge(&survey, error);
    if (done) {
        keep(&survey, outcome);
        report(&survey, settings->patterns);
    }
    json_decref(survey.clipped);
    json_decref(survey.dead);
    matrix_free(&survey.patterns);
    matrix_free(&survey.columns);
    matrix_free(&survey.strokes);
    pushpull_free(&survey.response);
    excitation_close(&survey.excitation);
    return done || (*mirror->name && error_prefix(error, "%s: ", mirror->name));
}

static bool save(struct calibration *run, const struct outcome *outcome, struct error *error)
{
    const struct settings *settings = run->settings;
    const struct array_card cards[] = {
        {"PATTERN", "what was played", .text = settings->patterns},
        {"AMPLITUD", "[command units] of a push or a pull", .number = outcome->amplitude},
        {"FRAMES", "frames averaged for each", .number = outcome->frames},
        {"DISCARD", "frames discarded between them", .number = run->lags.last - run->lags.first},
        {CARD_SNR, "of a column", .number = outcome->snr},
        {"NOISE", "rms error of an element", .number = outcome->noise},
        {"LINEAR", "gain at the amplitude over that at half", .number = outcome->linearity},
    };
    struct calibrate_file file = {CALIBRATION_INTERACTION, "", &outcome->matrix, cards,
                                  COUNT_OF(cards)};
    return calibrate_save(run, file, error);
}

static bool run_interaction(struct calibration *run, struct error *error)
{
    struct outcome outcome = {
        .matrix = {.rank = 2, .shape = {run->size.slopes, run->size.actuators}}};
    outcome.matrix.values = calloc(array_count(&outcome.matrix), sizeof(float));
    bool done = outcome.matrix.values || error_no_memory(error);
    calibrate_progress(run, 0);
    for (int i = 0; done && i < run->layout.mirror_count; i++)
        done = survey_mirror(run, &run->layout.mirrors[i], &outcome, error);
    done = done && save(run, &outcome, error);
    array_free(&outcome.matrix);
    return done;
}

static size_t list_options(void *memory, struct command_option *rows)
{
    struct settings *settings = memory;
    settings->patterns = "hadamard";
    rows[0] = (struct command_option){"patterns", "KIND",
                                      "hadamard (the default), zonal, zernike, kl, modal or a file",
                                      .text = &settings->patterns};
    rows[1] = (struct command_option){"pattern-count",
                                      "N",
                                      "Play only the first N modes",
                                      .integer = &settings->count,
                                      .min = 1,
                                      .max = MAX_ACTUATORS};
    return 2;
}

static bool check_options(void *memory, bool *offline, struct error *error)
{
    const struct settings *settings = memory;
    const char *kind = settings->patterns;
    *offline = false;
    if (!patterns_are_modes(kind))
        return !settings->count || error_input(error, "--pattern-count is for modes, not %s", kind);
    return !strcmp(kind, "zernike") || !strcmp(kind, "kl") || !strcmp(kind, "modal") ||
           access(array_name_split(kind).file, R_OK) == 0 ||
           error_input(error,
                       "--patterns takes hadamard, zonal, zernike, kl, modal or a file; %s: %m",
                       kind);
}

const struct calibrate_step calibrate_interaction = {
    .name = "interaction",
    .summary = "How the slopes follow each actuator",
    .about =
        "Pushes and pulls patterns on each mirror, in step with the frames, and leaves the loop\n"
        "open. It chooses the amplitude and the frames unless they are given. `modal` plays\n"
        "control.modes; a file of modes is (actuators, modes).",
    .example = "aortc calibrate interaction --patterns zonal --amplitude 0.05",
    .frames = USUAL_FRAMES,
    .states = STATE_BIT(STATE_IDLE) | STATE_BIT(STATE_OPEN),
    .needs_boxes = true,
    .needs_mirror = true,
    .moves_mirror = true,
    .takes_amplitude = true,
    .settings_bytes = sizeof(struct settings),
    .options = list_options,
    .check = check_options,
    .run = run_interaction,
};
