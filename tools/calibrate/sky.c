/* The first round is in open loop. The loop is closed on its matrix for the next, where the sensors
 * are as linear as they will be in use. */
#include "tools/calibrate/sky.h"

#include "ao/estimate/interaction.h"
#include "tools/background.h"
#include "tools/calibrate/model.h"

#include <string.h>

#define OPEN_SHARE 0.375 /* of the last round's frames */
#define BETWEEN_SHARE 0.2
#define WORST_GROWTH 2 /* of the slopes' power, as the loop closes */

static bool judge(struct sky *sky, int mirror, struct error *error)
{
    struct probing_verdict verdict = sky->found.verdicts[mirror];
    const char *name = sky->run->layout.mirrors[mirror].name;
    return sky_matrix_is_modelled(&sky->found, mirror) || verdict.snr >= INTERACTION_LEAST_SNR ||
           calibrate_doubt(
               sky->run, error,
               "%s%sno model of a mirror suits what the sensor saw, and without one the "
               "matrix is too noisy: its signal-to-noise is %.2f, and must be %d; check "
               "the mirror's power and its map, or take a brighter star or more --frames",
               name, *name ? ": " : "", verdict.snr, INTERACTION_LEAST_SNR);
}

static bool estimate(struct sky *sky, struct error *error)
{
    const struct system_layout *layout = &sky->run->layout;
    const struct model_facts facts = calibrate_model_facts(sky->run);
    bool done = sky_matrix_estimate(&sky->found, &sky->round.probing, layout, &facts, error);
    for (int i = 0; done && i < layout->mirror_count; i++)
        done = layout->mirrors[i].mount || judge(sky, i, error);
    return done && sky_add_means(sky, error);
}

/* The card is what `control` judges by, and a model's matrix has no noise. */
static bool save(struct sky *sky, struct error *error)
{
    double snr = sky_matrix_snr(&sky->found, &sky->run->layout);
    const struct array_card cards[] = {
        {"PATTERN", "what was played", .text = "random signs on the sky"},
        {"FRAMES", "frames probed", .number = sky->frames},
        {CARD_SNR, "of the columns that are not a model's", .number = snr},
    };
    struct calibrate_file file = {CALIBRATION_INTERACTION, "", &sky->found.matrix, cards,
                                  COUNT_OF(cards) - isinf(snr)};
    return calibrate_save(sky->run, file, error);
}

static bool probe_closed(struct sky *sky, int frames, double from, double to, struct error *error)
{
    struct calibration *run = sky->run;
    run->states = STATE_BIT(STATE_CLOSED);
    bool done = calibrate_request(run, "close", error) && sky_probe(sky, frames, from, to, error);
    run->states = STATE_BIT(STATE_OPEN);
    if (done)
        return calibrate_request(run, "open", error);
    json_t *status = client_command(run->client, "status", &(struct error){0});
    if (client_state(status) == STATE_CLOSED || client_state(status) == STATE_HOLD)
        calibrate_request(run, "open", &(struct error){0}); /* a user's park stands */
    json_decref(status);
    return error_prefix(error, "with the loop closed on a first matrix: ");
}

static bool closed_round(struct sky *sky, bool last, double open_power, struct error *error)
{
    struct calibration *run = sky->run;
    for (int i = 0; i < run->layout.mirror_count; i++)
        if (sky->mirrors[i].count)
            sky_set_amplitude(sky, i,
                              probing_amplitude(&sky->found.matrix, &run->layout,
                                                &run->layout.mirrors[i], sky->noise));
    return save(sky, error) && calibrate_run_quietly(run, &calibrate_control, error) &&
           sky_save_reference(sky, false, error) &&
           probe_closed(sky, (int)ceil((last ? 1 : BETWEEN_SHARE) * run->frames), last ? 0.4 : 0.25,
                        last ? 0.95 : 0.4, error) &&
           (!last || sky->round.power <= WORST_GROWTH * open_power ||
            calibrate_doubt(run, error,
                            "closing the loop made the slopes %.1f times larger; lower "
                            "control.gain, or wait for better seeing",
                            sqrt(sky->round.power / open_power))) &&
           estimate(sky, error);
}

static json_t *list_dead(const struct excitation *excitation, const struct model_mirror *mirror)
{
    json_t *dead = json_array();
    for (int i = 0; mirror->has_bumps && i < excitation->count; i++) {
        int actuator = excitation->actuators[i] - mirror->first_actuator;
        if (mirror->strengths[actuator] == 0)
            json_array_append_new(dead, json_integer(actuator));
    }
    return dead;
}

static void report(struct sky *sky, int index)
{
    struct probing_verdict verdict = sky->found.verdicts[index];
    const struct model_mirror *mirror = &sky->found.model.mirrors[index];
    bool modelled = sky_matrix_is_modelled(&sky->found, index);
    json_t *dead = modelled ? list_dead(&sky->mirrors[index], mirror) : json_array();
    calibrate_report(
        sky->run, sky->mirrors[index].mirror->name,
        json_pack("{sisfsisfsbsfsosO}", "frames", sky->frames, "amplitude", sky->amplitudes[index],
                  "actuators", sky->mirrors[index].mirror->actuators, "snr", verdict.snr,
                  "modelled", modelled, "misfit", verdict.misfit, "coupling",
                  json_from_number(modelled && mirror->has_bumps ? mirror->coupling : NAN), "dead",
                  dead),
        "%s; the model leaves %.0f%% of the response, measured with a signal-to-noise of "
        "%.0f in %d frames at an amplitude of %.3g",
        modelled ? "from the model" : "as measured", 100 * verdict.misfit, verdict.snr, sky->frames,
        sky->amplitudes[index]);
    calibrate_warn_of_dead(dead);
    json_decref(dead);
}

static bool run_rounds(struct sky *sky, struct error *error)
{
    struct calibration *run = sky->run;
    if (!sky_find_amplitudes(sky, error) ||
        !sky_probe(sky, (int)ceil(OPEN_SHARE * run->frames), 0, 0.25, error) ||
        !estimate(sky, error))
        return false;
    double open_power = sky->round.power;
    bool saturates = sky_matrix_unsaturate(&sky->found, &run->layout);
    size_t steps = json_array_size(run->saved_steps);
    if ((saturates && !closed_round(sky, false, open_power, error)) ||
        !closed_round(sky, true, open_power, error))
        return false;
    while (json_array_size(run->saved_steps) > steps) /* what they saved is about to be replaced */
        json_array_remove(run->saved_steps, steps);
    return sky_save_reference(sky, true, error) && save(sky, error);
}

bool sky_calibrate(struct calibration *run, struct error *error)
{
    struct sky sky = {run, .round = {&run->layout, run->delays, .lags = run->lags}};
    bool done = true;
    background_enter(run->status, run->options.socket, (int)run->size.actuators);
    for (int i = 0; done && i < run->layout.mirror_count; i++)
        done = run->layout.mirrors[i].mount ||
               excitation_open(&sky.mirrors[i], run, &run->layout.mirrors[i], error);
    done = done && run_rounds(&sky, error);
    for (int i = 0; i < run->layout.mirror_count; i++) {
        if (done && !run->layout.mirrors[i].mount)
            report(&sky, i);
        excitation_close(&sky.mirrors[i]);
    }
    run->doubted |= !done; /* a first matrix is nothing to go on from */
    matrix_free(&sky.means);
    probe_round_free(&sky.round);
    sky_matrix_free(&sky.found);
    return done;
}
