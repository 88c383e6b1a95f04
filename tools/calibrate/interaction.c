/* Measures the interaction matrix, one mirror after another. */
#include "ao/estimate/interaction.h"
#include "base/files/array_file.h"
#include "base/files/array_name.h"
#include "tools/calibrate/delay.h"
#include "tools/calibrate/sky.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define POOR_LINEARITY 0.2
#define REPEATS 6 /* patterns that are measured again, where none is spare */

struct settings {
    const char *patterns;
    int count;
};

/* From frame to frame, moving air changes less than from a push to its pull. */
static bool repeat_some(struct excitation *excitation, struct interaction *fit, struct pushpull job,
                        struct error *error)
{
    const struct matrix some = matrix_rows(&fit->patterns, 0, LESSER(fit->patterns.rows, REPEATS));
    struct response again = {0};
    job.patterns = &some;
    job.progress_from = job.progress_to;
    bool done = pushpull_measure(excitation, job, &again, error);
    if (done)
        interaction_compare(fit, &again);
    response_free(&again);
    return done;
}

static bool try_amplitude(void *excitation, const struct matrix *patterns, double amplitude,
                          struct response *response, struct error *error)
{
    struct pushpull job = {patterns, amplitude, .frames = PUSHPULL_LEAST_FRAMES};
    return pushpull_measure(excitation, job, response, error);
}

static bool measure(struct excitation *excitation, struct interaction *fit, struct error *error)
{
    struct calibration *run = excitation->run;
    const struct layout_mirror *mirror = excitation->mirror;
    const struct amplitude_search search = {&run->layout,         excitation_range(excitation),
                                            excitation->max_step, run->options.amplitude,
                                            try_amplitude,        excitation};
    bool done = amplitude_choose(&search, &fit->patterns, &fit->amplitude, error);
    fit->frames = interaction_choose_frames(fit, run->options.frames);
    struct pushpull job = {&fit->patterns, fit->amplitude.value, fit->frames,
                           (double)mirror->first_actuator / run->size.actuators,
                           (double)(mirror->first_actuator + mirror->actuators) /
                               run->size.actuators};
    done = done && pushpull_measure(excitation, job, &fit->response, error) &&
           (fit->by_modes || fit->patterns.rows > excitation->count ||
            repeat_some(excitation, fit, job, error));
    return excitation_stop(run, done, error);
}

static bool judge(const struct excitation *excitation, const struct interaction *fit,
                  struct error *error)
{
    struct calibration *run = excitation->run;
    struct amplitude amplitude = fit->amplitude;
    if (fit->snr < INTERACTION_LEAST_SNR)
        return calibrate_doubt(
            run, error,
            "the matrix is too noisy: its signal-to-noise is %.2f, and must be %d; "
            "still the air, or give more light, more --frames or a larger --amplitude; on a star, "
            "run `aortc calibrate all --sky`",
            fit->snr, INTERACTION_LEAST_SNR);
    bool bends =
        amplitude.snr >= INTERACTION_LEAST_SNR && fabs(amplitude.linearity - 1) > POOR_LINEARITY;
    return !bends || calibrate_doubt(
                         run, error,
                         "the sensor is far from linear: its gain at an amplitude of %g is %.2f of "
                         "that at half of it; lower --amplitude",
                         amplitude.value, amplitude.linearity);
}

/* The mirror's own numbers of the free actuators that are marked. */
static json_t *list_marked(const struct excitation *excitation, const bool *marks)
{
    json_t *list = json_array();
    for (int i = 0; i < excitation->count; i++)
        if (marks[i])
            json_array_append_new(
                list, json_integer(excitation->actuators[i] - excitation->mirror->first_actuator));
    return list;
}

static void report(const struct excitation *excitation, const struct interaction *fit,
                   const char *kind)
{
    struct calibration *run = excitation->run;
    struct amplitude amplitude = fit->amplitude;
    json_t *dead = list_marked(excitation, fit->dead),
           *clipped = list_marked(excitation, fit->clipped);
    calibrate_report(
        run, excitation->mirror->name,
        json_pack("{sosisisisfsisfsosOsO}", "patterns", json_from_text(kind), "pattern_count",
                  fit->patterns.rows, "frames", fit->frames, "discarded",
                  run->lags.last - run->lags.first, "amplitude", amplitude.value, "actuators",
                  excitation->mirror->actuators, "snr", fit->snr, "linearity",
                  json_from_number(amplitude.linearity), "dead", dead, "clipped", clipped),
        "%d of %d actuators seen, signal-to-noise %.0f, linearity %.2f, from %d %s patterns of "
        "amplitude %g and %d frames",
        fit->seen, excitation->count, fit->snr, amplitude.linearity, fit->patterns.rows, kind,
        amplitude.value, fit->frames);
    calibrate_warn_of(clipped, "actuators whose pokes the guard clipped",
                      "they were measured over the stroke that remained; lower --amplitude, or "
                      "move the flat away from the limits");
    calibrate_warn_of_dead(dead);
    json_decref(dead);
    json_decref(clipped);
}

/* All mirrors'. The cards' figures are those of the mirror with the most actuators. */
struct outcome {
    struct array matrix;
    int actuators, frames;
    double amplitude, snr, noise, linearity;
};

static void keep(const struct excitation *excitation, const struct interaction *fit,
                 struct outcome *outcome)
{
    size_t actuators = outcome->matrix.shape[1];
    for (int i = 0; i < excitation->count; i++)
        for (int slope = 0; slope < fit->columns.columns; slope++)
            outcome->matrix.values[slope * actuators + excitation->actuators[i]] =
                (float)matrix_row(&fit->columns, i)[slope];
    if (excitation->count > outcome->actuators)
        *outcome = (struct outcome){outcome->matrix,         excitation->count, fit->frames,
                                    fit->amplitude.value,    fit->snr,          fit->noise,
                                    fit->amplitude.linearity};
}

static bool measure_mirror(struct calibration *run, const struct layout_mirror *mirror,
                           struct outcome *outcome, struct error *error)
{
    const struct settings *settings = run->settings;
    struct excitation excitation = {0};
    struct interaction fit = {mirror, .by_modes = patterns_are_modes(settings->patterns)};
    bool done =
        excitation_open(&excitation, run, mirror, error) &&
        patterns_make(&excitation, settings->patterns, settings->count, &fit.patterns, error) &&
        (run->lags.last || delay_find_lags(run, error)) && measure(&excitation, &fit, error) &&
        interaction_fit(&fit, error) && judge(&excitation, &fit, error);
    if (done) {
        keep(&excitation, &fit, outcome);
        report(&excitation, &fit, settings->patterns);
    }
    interaction_free(&fit);
    excitation_close(&excitation);
    return done || calibrate_blame(mirror->name, error);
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
    if (run->options.sky)
        return strcmp(((const struct settings *)run->settings)->patterns, "hadamard") == 0
                   ? sky_calibrate(run, error)
                   : error_input(error, "--sky plays random signs; leave --patterns out");
    struct outcome outcome = {
        .matrix = {.rank = 2, .shape = {run->size.slopes, run->size.actuators}}};
    outcome.matrix.values = calloc(array_count(&outcome.matrix), sizeof(float));
    bool done = outcome.matrix.values || error_no_memory(error);
    calibrate_progress(run, 0);
    for (int i = 0; done && i < run->layout.mirror_count; i++)
        done = run->layout.mirrors[i].mount ||
               measure_mirror(run, &run->layout.mirrors[i], &outcome, error);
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
    .frames = INTERACTION_USUAL_FRAMES,
    .sky_share = 1,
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
