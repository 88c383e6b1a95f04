/* The interaction matrix: push and pull each actuator in turn, and see how the slopes follow. */
#include "base/common.h"
#include "tools/calibrate/calibrate.h"

#include <float.h>
#include <stdlib.h>

#define AMPLITUDE_OF_RANGE 0.025
#define REST_FRAMES 32      /* that give the noise */
#define NOISE_FLOOR_PX 1e-4 /* the accuracy of a slope, for a camera without noise */
#define SEEN_SNR 6
#define CHANCE_ONE_IN 50 /* actuators, at most, seem to answer through noise alone */

struct survey {
    struct calibration *run;
    double amplitude;
    struct average rest;
    struct array matrix;
    json_t *clipped, *unseen; /* actuators */
    struct tally snr;         /* of those that were seen */
    double peak_px;
    bool tied[MAX_ACTUATORS]; /* disabled or slaved, so that a poke does nothing */
};

/* Leaves `value` as it is if the key has none. */
static bool get_number(struct client *client, const char *key, double *value, struct error *error)
{
    json_t *reply = client_get(client, key, error);
    if (!reply)
        return false;
    if (json_is_number(json_object_get(reply, "value")))
        *value = json_member_number(reply, "value");
    json_decref(reply);
    return true;
}

static bool choose_amplitude(struct survey *survey, struct error *error)
{
    double min = -1, max = 1, asked = survey->run->options.amplitude;
    if (!get_number(survey->run->client, "mirror.min", &min, error) ||
        !get_number(survey->run->client, "mirror.max", &max, error))
        return false;
    survey->amplitude = asked ? asked : AMPLITUDE_OF_RANGE * (max - min);
    return 2 * survey->amplitude <= max - min ||
           error_input(error, "--amplitude %g is more than half of the mirror's range, %g to %g",
                       asked, min, max);
}

/* Releases `values`. The feed goes on from the first frame that has them. */
static bool poke(struct calibration *run, json_t *values, struct error *error)
{
    json_t *request = json_pack("{ssso}", "command", "poke", "values", values);
    json_t *reply = client_request(run->client, request, error);
    if (!reply)
        return false;
    feed_seek(run->feed, (uint64_t)json_member_number(reply, "record"));
    json_decref(reply);
    return true;
}

static bool measure_poke(struct survey *survey, size_t actuator, double value,
                         struct average *average, struct error *error)
{
    struct calibration *run = survey->run;
    json_t *values = json_array();
    for (size_t i = 0; i < run->size.actuators; i++)
        json_array_append_new(values, i == actuator ? json_real(value) : json_integer(0));
    if (!poke(run, values, error) ||
        !calibrate_average_slopes(run, run->frames, false, average, error))
        return false;
    for (size_t i = 0; i < run->size.actuators; i++)
        if (i != actuator && !survey->tied[i] && average->command[i] != survey->rest.command[i])
            return error_runtime(error,
                                 "actuator %zu moved while %zu was poked, so nothing was saved; "
                                 "leave the flat and the offsets alone meanwhile",
                                 i, actuator);
    return true;
}

static double signal_to_noise(const struct tally *push, const struct tally *pull,
                              const struct tally *rest)
{
    double variance = fmax(tally_variance(rest), (tally_variance(push) + tally_variance(pull)) / 2);
    double noise_px = sqrt(variance * (1 / push->count + 1 / pull->count));
    return fabs(push->mean - pull->mean) / fmax(noise_px, NOISE_FLOOR_PX);
}

/* Divides by the stroke that the guard let through, so a clipped poke still gives a true column. */
static void fill_column(struct survey *survey, size_t actuator, const struct average *push,
                        const struct average *pull)
{
    struct ring_geometry size = survey->run->size;
    double high = push->command[actuator], low = pull->command[actuator], snr = 0;
    if (high - low < 2 * survey->amplitude - 4 * FLT_EPSILON * (fabs(high) + fabs(low)))
        json_array_append_new(survey->clipped, json_integer(actuator));
    for (size_t i = 0; i < size.slopes && high > low; i++) {
        const struct tally *plus = &push->tallies[i], *minus = &pull->tallies[i];
        if (2 * fmin(plus->count, minus->count) <= survey->run->frames)
            continue; /* the box was mostly without light */
        double swing_px = plus->mean - minus->mean;
        survey->matrix.values[i * size.actuators + actuator] = swing_px / (high - low);
        survey->peak_px = fmax(survey->peak_px, fabs(swing_px) / 2);
        snr = fmax(snr, signal_to_noise(plus, minus, &survey->rest.tallies[i]));
    }
    if (snr < SEEN_SNR)
        json_array_append_new(survey->unseen, json_integer(actuator));
    else
        tally_add(&survey->snr, snr);
}

static void mark_tied(struct survey *survey, const char *kind)
{
    const json_t *list = json_object_get(survey->run->status, kind);
    for (size_t i = 0; i < json_array_size(list); i++) {
        size_t actuator = json_integer_value(json_array_get(list, i));
        if (actuator < MAX_ACTUATORS)
            survey->tied[actuator] = true;
    }
}

static bool measure_columns(struct survey *survey, struct error *error)
{
    struct calibration *run = survey->run;
    mark_tied(survey, "disabled");
    mark_tied(survey, "slaves");
    bool done = calibrate_average_slopes(run, REST_FRAMES, false, &survey->rest, error);
    for (size_t actuator = 0; done && actuator < run->size.actuators; actuator++) {
        calibrate_progress(run, (double)actuator / run->size.actuators);
        if (survey->tied[actuator])
            continue;
        struct average push = {0}, pull = {0};
        done = measure_poke(survey, actuator, survey->amplitude, &push, error) &&
               measure_poke(survey, actuator, -survey->amplitude, &pull, error);
        if (done)
            fill_column(survey, actuator, &push, &pull);
        calibrate_free_average(&push);
        calibrate_free_average(&pull);
    }
    struct error later; /* the first cause is the one to tell */
    return poke(run, json_null(), done ? error : &later) && done;
}

static bool save_matrix(struct survey *survey, struct error *error)
{
    struct calibration *run = survey->run;
    int actuators = run->size.actuators, seen = survey->snr.count;
    if (seen <= actuators / CHANCE_ONE_IN)
        return error_runtime(error,
                             "the sensor saw no response to pokes of %g; check the light, the "
                             "mirror's power and that the air is still, or raise --amplitude "
                             "or --settle",
                             survey->amplitude);
    const struct array_card cards[] = {
        {"PATTERN", "what was poked", .text = "zonal"},
        {"AMPLITUD", "[command units] of a push or a pull", .number = survey->amplitude},
        {"FRAMES", "frames averaged for each", .number = run->frames},
        {"SETTLE", "frames discarded before each", .number = run->options.settle},
    };
    if (!calibrate_write(run,
                         (struct calibrate_file){CALIBRATION_INTERACTION, "", &survey->matrix,
                                                 cards, COUNT_OF(cards)},
                         error))
        return false;
    calibrate_report(run, "",
                     json_pack("{sisfsisfsfsOsO}", "frames", run->frames, "amplitude",
                               survey->amplitude, "actuators", actuators, "peak_px",
                               survey->peak_px, "snr", survey->snr.mean, "unseen", survey->unseen,
                               "clipped", survey->clipped),
                     "%d of %d actuators seen, signal-to-noise %.0f; a poke of %g moves a spot by "
                     "up to %.2g px",
                     seen, actuators, survey->snr.mean, survey->amplitude, survey->peak_px);
    calibrate_warn_of(survey->clipped, "actuators whose pokes the guard clipped",
                      "they were measured over the stroke that remained; lower --amplitude, or "
                      "move the flat away from the limits");
    calibrate_warn_of(survey->unseen, "actuators that the sensor did not see",
                      "they are dead, outside the beam, or need more --amplitude or --frames");
    return true;
}

static bool run_interaction(struct calibration *run, struct error *error)
{
    struct survey survey = {.run = run,
                            .matrix = {.rank = 2, .shape = {run->size.slopes, run->size.actuators}},
                            .clipped = json_array(),
                            .unseen = json_array()};
    survey.matrix.values = calloc(array_count(&survey.matrix), sizeof(float));
    bool done = (survey.matrix.values || error_no_memory(error)) &&
                choose_amplitude(&survey, error) && measure_columns(&survey, error) &&
                save_matrix(&survey, error);
    json_decref(survey.clipped);
    json_decref(survey.unseen);
    calibrate_free_average(&survey.rest);
    array_free(&survey.matrix);
    return done;
}

const struct calibrate_step calibrate_interaction = {
    .name = "interaction",
    .summary = "Push and pull each actuator",
    .about = "Leaves the loop open.",
    .example = "aortc calibrate interaction",
    .takes_amplitude = true,
    .frames = 10, /* with 4, noise lifted modes that no sensor sees above the default cutoff */
    .states = STATE_BIT(STATE_IDLE) | STATE_BIT(STATE_OPEN),
    .needs_boxes = true,
    .needs_mirror = true,
    .moves_mirror = true,
    .run = run_interaction,
};
