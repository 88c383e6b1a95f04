/* Plays random signs on the mirrors, and hands on what the sensors saw of them. */
#include "tools/calibrate/sky.h"

#define FIRST_AMPLITUDE 0.00125 /* of the mirror's range */
#define GROWTH 3
#define TRIAL_STEPS 24
#define CLOSING_FRAMES 50 /* that the loop needs to take up the air */

/* `mirrors` has a bit for each that moves. */
static bool play(struct sky *sky, unsigned mirrors, int unsettled, int frames, double from,
                 double to, struct error *error)
{
    struct calibration *run = sky->run;
    struct probe_round *round = &sky->round;
    struct playing playing;
    float amplitudes[MAX_ACTUATORS] = {0};
    for (int m = 0; m < run->layout.mirror_count; m++)
        for (int i = 0; mirrors >> m & 1 && i < sky->mirrors[m].count; i++)
            amplitudes[sky->mirrors[m].actuators[i]] = (float)sky->amplitudes[m];
    bool done = probe_round_begin(round, amplitudes, unsettled, frames, sky->frames, error) &&
                excitation_play(run, &round->signs, &playing, error);
    while (done && round->frames < round->length) {
        uint64_t position;
        const struct telemetry_record *record =
            excitation_next_frame(run, &playing, &position, error);
        if ((done = record))
            probe_round_add(round, position, record->values);
        calibrate_progress(run, from + (to - from) * round->frames / round->length);
    }
    sky->frames += round->frames;
    return excitation_stop(run, done, error) &&
           (probe_round_is_whole(round) ||
            error_runtime(error, "too few frames came one after another; see frames_lost and "
                                 "frames_skipped in `aortc ctl status`"));
}

static bool try_probe(struct sky *sky, unsigned mirrors, struct error *error)
{
    int hold = probe_round_hold(&sky->round);
    return play(sky, mirrors, sky->run->lags.last + hold, TRIAL_STEPS * hold, 0, 0, error);
}

bool sky_set_amplitude(struct sky *sky, int mirror, double wanted)
{
    const struct excitation *excitation = &sky->mirrors[mirror];
    double given = sky->run->options.amplitude;
    double most = fmin(AMPLITUDE_LARGEST * excitation_range(excitation), excitation->max_step / 2);
    sky->amplitudes[mirror] = given ? given : fmin(wanted, most);
    return !given && wanted < most;
}

static bool find_amplitude(struct sky *sky, int mirror, struct error *error)
{
    bool may_grow =
        sky_set_amplitude(sky, mirror, FIRST_AMPLITUDE * excitation_range(&sky->mirrors[mirror]));
    while (may_grow) {
        if (!try_probe(sky, 1U << mirror, error))
            return false;
        double factor = probing_factor(&sky->round.probing, &sky->run->layout, sky->noise);
        may_grow = sky_set_amplitude(sky, mirror, fmin(factor, GROWTH) * sky->amplitudes[mirror]) &&
                   factor >= GROWTH;
    }
    return true;
}

bool sky_find_amplitudes(struct sky *sky, struct error *error)
{
    bool done = try_probe(sky, 0, error);
    if (done)
        probing_scatter(&sky->round.probing, &sky->run->layout, sky->noise);
    for (int i = 0; done && i < sky->run->layout.mirror_count; i++)
        done = !sky->mirrors[i].count || find_amplitude(sky, i, error);
    return done;
}

bool sky_probe(struct sky *sky, int frames, double progress_from, double progress_to,
               struct error *error)
{
    return play(sky, ~0U, CLOSING_FRAMES, frames, progress_from, progress_to, error);
}
