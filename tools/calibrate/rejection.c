/* Measures the rejection: a sum of sines is added to one mode's command in closed loop, and the
 * commands that are really sent show what the loop leaves of each. */
#include "ao/linalg/floats.h"
#include "base/core/log.h"
#include "base/files/atomic_file.h"
#include "tools/calibrate/excitation.h"
#include "tools/calibrate/rejection_plot.h"
#include "tools/calibrate/sets.h"
#include "tools/optics_files.h"

#include <stdlib.h>
#include <string.h>

#define POOR_MATCH 0.2 /* rms, relative to the theory */
#define USUAL_PERIOD 512
#define USUAL_AMPLITUDE 0.01 /* of the mirror's range */
#define PATIENCE 8           /* times the frames asked for, to see every step of the period */

struct settings {
    int mode, period;
    const char *out;
};

struct experiment {
    struct calibration *run;
    const struct settings *settings;
    struct array shape;           /* of the joined command, with a largest value of 1 */
    int strongest;                /* the actuator that has it */
    struct array wave;            /* its multiple at each step of the period */
    struct running_stats *echoes; /* the same in the commands that were sent */
    double amplitude;
    int clipped; /* frames */
    struct rejection rejection;
};

/* Only a shape that the loop controls in full follows the theory. */
static bool read_mode(struct experiment *job, struct error *error)
{
    char path[PATH_MAX];
    struct array modes = {0};
    size_t actuators = job->run->size.actuators, mode = job->settings->mode;
    if (!calibrate_get_file(job->run, "control", "", "modes", path, error))
        return false;
    bool has_modes = *path;
    bool done =
        (has_modes || calibrate_get_file(job->run, "control", "", "matrix", path, error)) &&
        optics_read_matrix(&modes, path, actuators, has_modes ? 0 : job->run->size.slopes,
                           has_modes ? "(actuators, modes)" : "(actuators, slopes)", error) &&
        calibrate_zeros(&job->shape, actuators, error);
    size_t count = has_modes ? modes.shape[1] : 1;
    if (done && mode >= count)
        done = error_input(error, "--mode %zu is not there: the loop has %zu, counted from 0", mode,
                           count);
    /* Without modes: the matrix's answer to a tilt. */
    size_t first = has_modes ? mode : 0,
           end = has_modes ? mode + 1 : (size_t)job->run->layout.sensors[0].slopes / 2;
    if (done)
        job->strongest = rejection_make_shape(job->shape.values, &modes, first, end);
    array_free(&modes);
    return done &&
           (job->strongest >= 0 || error_runtime(error, "the loop does not correct this mode"));
}

static bool choose_amplitude(struct experiment *job, struct error *error)
{
    struct calibration *run = job->run;
    const struct layout_mirror *mirror = run->layout.mirrors;
    while (job->strongest >= mirror->first_actuator + mirror->actuators)
        mirror++;
    double step = INFINITY;
    if (!calibrate_get_number(run, "mirror", mirror->name, "max_step", &step, error))
        return false;
    job->amplitude = run->options.amplitude
                         ? run->options.amplitude
                         : fmin(USUAL_AMPLITUDE * (mirror->max - mirror->min), step / 4);
    return true;
}

static bool ask_law(struct experiment *job, struct tone *tones, int count, struct error *error)
{
    json_t *frequencies = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(frequencies, json_real(tones[i].frequency));
    json_t *reply = client_request(job->run->client,
                                   json_pack("{sssiso}", "command", "transfer", "mode",
                                             job->settings->mode, "frequencies", frequencies),
                                   error);
    for (int i = 0; reply && i < count; i++)
        tones[i].law =
            json_number_value(json_array_get(json_object_get(reply, "real"), i)) +
            json_number_value(json_array_get(json_object_get(reply, "imaginary"), i)) * I;
    json_decref(reply);
    return reply;
}

static bool choose_tones(struct experiment *job, struct error *error)
{
    struct rejection *rejection = &job->rejection;
    rejection_choose_tones(rejection, job->settings->period);
    rejection->stated_delay = -1;
    return calibrate_get_number(job->run, "control", "", "delay", &rejection->stated_delay,
                                error) &&
           ask_law(job, rejection->tones, rejection->tone_count, error) &&
           ask_law(job, rejection->curve, REJECTION_POINTS, error);
}

static bool play_wave(struct experiment *job, struct playing *playing, struct error *error)
{
    size_t actuators = job->run->size.actuators, period = job->settings->period;
    if (!calibrate_zeros(&job->wave, period, error))
        return false;
    rejection_make_wave(&job->rejection, job->amplitude, job->wave.values, (int)period);
    struct array steps;
    if (!floats_zeros(&steps, period, actuators, error))
        return false;
    for (size_t i = 0; i < period * actuators; i++)
        steps.values[i] = job->wave.values[i / actuators] * job->shape.values[i % actuators];
    bool begun = excitation_play(job->run, &steps, playing, error);
    array_free(&steps);
    return begun;
}

/* Half a period goes by first, while the loop settles. It ends as a period does, with the wave at
 * 0. */
static bool take_echoes(struct experiment *job, const struct playing *playing, struct error *error)
{
    struct calibration *run = job->run;
    uint64_t period = job->settings->period, position = 0, first = 0;
    uint64_t end = period / 2 + ROUND_UP((uint64_t)run->frames, period);
    int64_t first_ns = 0;
    for (uint64_t unheard = period; position < end || unheard;) {
        const struct telemetry_record *record =
            excitation_next_frame(run, playing, &position, error);
        if (!record)
            return false;
        if (record->generation != playing->generation)
            return error_runtime(error, "a parameter was changed during the measurement");
        if (position > PATIENCE * end)
            return error_runtime(error, "the loop misses too many frames; see `aortc ctl status`");
        if (!first_ns) {
            first_ns = record->pixel_ns;
            first = position;
        }
        job->rejection.rate_hz = (position - first) * 1e9 / fmax(record->pixel_ns - first_ns, 1);
        calibrate_progress(run, fmin((double)position / end, 1));
        if (position < period / 2)
            continue;
        unheard -= job->echoes[position % period].count == 0;
        running_stats_add(&job->echoes[position % period],
                          rejection_along_shape(job->shape.values,
                                                record->values + run->size.slopes,
                                                run->size.actuators));
        job->clipped += record->clipped > 0;
    }
    return true;
}

static bool judge(const struct experiment *job, struct error *error)
{
    const struct rejection *fit = &job->rejection;
    if (rejection_is_sound(fit))
        return true;
    return calibrate_doubt(
        job->run, error, "no delay and gain fit what was measured (%.0f%% of it is left over); %s",
        100 * fmin(fit->unexplained, 1),
        job->clipped ? "the guard limited commands, so lower --amplitude"
                     : "still the air, or raise --amplitude or --frames");
}

static json_t *list_tones(const struct rejection *rejection)
{
    json_t *list = json_array();
    for (int i = 0; i < rejection->tone_count; i++) {
        const struct tone *tone = &rejection->tones[i];
        json_array_append_new(
            list, json_pack("{sfsfsososo}", "frequency", tone->frequency, "frequency_hz",
                            tone->frequency * rejection->rate_hz, "measured",
                            json_from_number(cabs(tone->measured)), "phase_deg",
                            json_from_number(carg(tone->measured) * 180 / M_PI), "theory",
                            json_from_number(cabs(rejection_in_theory(rejection, tone)))));
    }
    return list;
}

static bool save_and_report(struct experiment *job, struct error *error)
{
    struct calibration *run = job->run;
    struct rejection *rejection = &job->rejection;
    char room[PATH_MAX];
    const char *path = job->settings->out ? job->settings->out : room;
    if (!calibrate_get_number(run, "control", "", "frame_rate", &rejection->rate_hz, error) ||
        (!job->settings->out && !calibrate_path(run, SETS_REJECTION_PLOT, "", "", room, error)) ||
        !rejection_plot(rejection, json_member_text(run->status, "law"), path, error))
        return false;
    double bandwidth_hz = rejection->bandwidth * rejection->rate_hz;
    double peak_db = 20 * log10(rejection->peak);
    calibrate_report(
        run, "",
        json_pack("{sosisfsfsfsfsososososiso}", "file", json_from_text(path), "mode",
                  job->settings->mode, "amplitude", job->amplitude, "frame_rate",
                  rejection->rate_hz, "delay", rejection->delay, "loop_gain", rejection->loop_gain,
                  "bandwidth_hz", json_from_number(bandwidth_hz), "peak_db",
                  json_from_number(peak_db), "error", json_from_number(rejection->error), "worst",
                  json_from_number(rejection->worst), "clipped", job->clipped, "tones",
                  list_tones(rejection)),
        "bandwidth %.3g Hz, peak %.1f dB, delay %.2f frames, %.2f times the gain expected; "
        "%.1f%% rms from the theory; see %s",
        bandwidth_hz, peak_db, rejection->delay, rejection->loop_gain, 100 * rejection->error,
        path);
    if (job->clipped)
        log_warning("the guard limited %d commands, which the theory leaves out; lower --amplitude",
                    job->clipped);
    else if (rejection->error > POOR_MATCH)
        log_warning("this is far from the theory; if the delay or the gain is not as expected, run "
                    "`aortc calibrate all` again");
    return true;
}

static bool run_rejection(struct calibration *run, struct error *error)
{
    struct experiment job = {run, run->settings, .clipped = 0};
    struct playing playing;
    if ((size_t)job.settings->period * run->size.actuators > MAX_DISTURBANCE_VALUES)
        return error_input(error, "--period is too long for this many actuators");
    job.echoes = calloc(job.settings->period, sizeof *job.echoes);
    bool done = (job.echoes || error_no_memory(error)) && read_mode(&job, error) &&
                choose_amplitude(&job, error) && choose_tones(&job, error) &&
                play_wave(&job, &playing, error) &&
                excitation_stop(run, take_echoes(&job, &playing, error), error);
    if (done)
        rejection_fit(&job.rejection, job.wave.values, job.echoes, job.settings->period);
    done = done && judge(&job, error) && save_and_report(&job, error);
    free(job.echoes);
    array_free(&job.shape);
    array_free(&job.wave);
    return done;
}

static size_t list_options(void *memory, struct command_option *rows)
{
    struct settings *settings = memory;
    settings->period = USUAL_PERIOD;
    rows[0] =
        (struct command_option){"mode", "K", "The column of control.modes to shake (default: 0)",
                                .integer = &settings->mode, .max = MAX_ACTUATORS - 1};
    rows[1] = (struct command_option){"period",
                                      "N",
                                      "Frames in a cycle of the slowest sine (default: 512)",
                                      .integer = &settings->period,
                                      .min = 32,
                                      .max = 65536};
    rows[2] = (struct command_option){"out", "FILE.svg", "Write the plot here, and make no new set",
                                      .text = &settings->out};
    return 3;
}

static bool check_options(void *memory, bool *offline, struct error *error)
{
    const struct settings *settings = memory;
    *offline = false;
    if (settings->period % 2)
        return error_input(error, "--period must be even");
    return atomic_file_check(settings->out, error);
}

const struct calibrate_step calibrate_rejection = {
    .name = "rejection",
    .summary = "What the closed loop leaves of a disturbance, against theory",
    .about = "Shakes one mode of the closed loop with a sum of sines for 1024 frames, plots the\n"
             "rejection beside that of the law in use, and fits the delay and the bandwidth.",
    .example = "aortc calibrate rejection --out rejection.svg",
    .frames = 2 * USUAL_PERIOD,
    .states = STATE_BIT(STATE_CLOSED),
    .needs_boxes = true,
    .needs_mirror = true,
    .takes_amplitude = true,
    .settings_bytes = sizeof(struct settings),
    .options = list_options,
    .check = check_options,
    .run = run_rejection,
};
