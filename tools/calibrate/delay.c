/* Plays a pattern with random signs, at growing amplitudes, until its impulse response is clear. */
#include "tools/calibrate/delay.h"

#include "ao/linalg/floats.h"
#include "base/core/random.h"
#include "tools/calibrate/excitation.h"

#include <stdlib.h>
#include <string.h>

#define FRAMES_PER_LAG 5       /* at least */
#define LONG_FRAMES 1000       /* at most, when the amplitude can grow no further */
#define FIRST_AMPLITUDE 0.0025 /* of the mirror's range */
#define WORST_ERROR 0.06
#define SEED 6

struct trial {
    const struct excitation *excitation;
    double amplitude;
    struct matrix pattern; /* one row */
    struct impulse_response response;
};

static bool play_signs(const struct trial *trial, struct playing *playing, struct error *error)
{
    struct calibration *run = trial->excitation->run;
    size_t count = LESSER((size_t)trial->response.frames + trial->response.lags, 4096);
    struct array steps;
    if (!floats_zeros(&steps, count, run->size.actuators, error))
        return false;
    struct random random = {SEED};
    for (size_t step = 0; step < count; step++)
        excitation_spread(trial->excitation, trial->pattern.values,
                          random_below(&random, 2) ? trial->amplitude : -trial->amplitude,
                          floats_row(&steps, step));
    bool begun = excitation_play(run, &steps, playing, error);
    array_free(&steps);
    return begun;
}

static void take_slopes(const struct trial *trial, int row, const float *slopes)
{
    for (int i = 0; i < trial->response.slopes.columns; i++)
        matrix_row(&trial->response.slopes, row)[i] = isfinite(slopes[i]) ? slopes[i] : 0;
}

/* Moves the past on by `frames`. The mirror stood still through those that the loop missed. */
static void advance(double *past, int lags, uint64_t frames, double command)
{
    for (uint64_t i = 0; i < LESSER(frames, (uint64_t)lags); i++)
        memmove(past + 1, past, (lags - 1) * sizeof *past);
    past[0] = command;
}

static bool record_frames(struct trial *trial, struct error *error)
{
    struct calibration *run = trial->excitation->run;
    struct playing playing;
    if (!play_signs(trial, &playing, error))
        return false;
    uint64_t before = 0, known_from = 0;
    int64_t start_ns = 0;
    for (int row = 0; row < trial->response.frames;) {
        uint64_t position, index = run->record_index;
        const struct telemetry_record *record =
            excitation_next_frame(run, &playing, &position, error);
        if (!record)
            return false;
        if (!start_ns || run->record_index != index + 1) {
            known_from = position;
            start_ns = record->pixel_ns;
        }
        double *past = matrix_row(&trial->response.commands, row);
        advance(past, trial->response.lags, position - before,
                excitation_along(trial->excitation, trial->pattern.values, record));
        before = position;
        if (position - known_from < (uint64_t)trial->response.lags)
            continue;
        trial->response.period_s =
            (double)(record->pixel_ns - start_ns) * 1e-9 / (position - known_from);
        take_slopes(trial, row, record->values);
        if (++row < trial->response.frames)
            memcpy(matrix_row(&trial->response.commands, row), past,
                   trial->response.lags * sizeof *past);
    }
    return true;
}

/* The smallest amplitude that will do, since a sensor's bend would shift a fractional delay. It
 * stays within a few of the guard's steps, so that the signs stay random. */
static bool try_amplitudes(struct trial *trial, struct error *error)
{
    const struct excitation *excitation = trial->excitation;
    double given = excitation->run->options.amplitude;
    double top =
        given ? given
              : fmin(AMPLITUDE_LARGEST * excitation_range(excitation), 2 * excitation->max_step);
    trial->amplitude = given ? given : fmin(FIRST_AMPLITUDE * excitation_range(excitation), top);
    while (record_frames(trial, error) && impulse_response_fit(&trial->response, error)) {
        if (trial->response.error <= IMPULSE_GOOD_ERROR || trial->amplitude >= top)
            return true;
        double factor = fmin(fmax(1.3 * trial->response.error / IMPULSE_GOOD_ERROR, 2), 5);
        trial->amplitude = fmin(factor * trial->amplitude, top);
    }
    return false;
}

/* A response that is still noisy at the largest amplitude gets one longer round. */
static bool try_longer(struct trial *trial, struct error *error)
{
    double frames =
        fmin(1.3 * pow(trial->response.error / IMPULSE_GOOD_ERROR, 2) * trial->response.frames,
             LONG_FRAMES);
    bool glimpsed = IMPULSE_SIGNIFICANT * trial->response.error < 1;
    if (trial->response.error <= IMPULSE_GOOD_ERROR || !glimpsed ||
        frames <= trial->response.frames)
        return true;
    return impulse_response_reserve(&trial->response, (int)frames,
                                    trial->excitation->run->layout.slopes, error) &&
           record_frames(trial, error) && impulse_response_fit(&trial->response, error);
}

static bool conclude(const struct trial *trial, struct delay *delay, struct error *error)
{
    bool seen = trial->response.error <= WORST_ERROR;
    *delay = seen ? impulse_response_delay(&trial->response) : (struct delay){0};
    return (seen && delay->lags.last < trial->response.lags - 1) ||
           error_runtime(error,
                         "the sensor saw no response to a pattern of %g within %d frames; check "
                         "the light, the mirror's power and that the air is still, or give "
                         "`aortc calibrate latency` more --frames or a longer --max-delay%s",
                         trial->amplitude, trial->response.lags - 3,
                         trial->excitation->run->layout.mirror_count > 1
                             ? "; a telescope needs `mount = on`"
                             : "");
}

static bool measure_mirror(struct calibration *run, const struct layout_mirror *mirror,
                           int max_delay, int frames, struct delay *delay, struct error *error)
{
    struct excitation excitation = {0};
    struct trial trial = {&excitation, .response.lags = max_delay + 3};
    struct random random = {SEED};
    bool done = excitation_open(&excitation, run, mirror, error) &&
                matrix_zeros(&trial.pattern, 1, excitation.count, error) &&
                impulse_response_reserve(&trial.response,
                                         GREATER(frames, FRAMES_PER_LAG * trial.response.lags),
                                         run->layout.slopes, error);
    for (int i = 0; done && i < excitation.count; i++)
        trial.pattern.values[i] = random_below(&random, 2) ? 1 : -1;
    done =
        done &&
        excitation_stop(run, try_amplitudes(&trial, error) && try_longer(&trial, error), error) &&
        conclude(&trial, delay, error);
    matrix_free(&trial.pattern);
    impulse_response_free(&trial.response);
    excitation_close(&excitation);
    return done || calibrate_blame(mirror->name, error);
}

bool delay_measure(struct calibration *run, int max_delay, int frames, struct delay *delays,
                   struct error *error)
{
    struct lags all = {INT32_MAX, 0};
    for (int i = 0; i < run->layout.mirror_count; i++) {
        delays[i] = (struct delay){0};
        if (run->layout.mirrors[i].mount)
            continue;
        if (!measure_mirror(run, &run->layout.mirrors[i], max_delay, frames, &delays[i], error))
            return false;
        run->delays[i] = delays[i].frames;
        all = (struct lags){LESSER(all.first, delays[i].lags.first),
                            GREATER(all.last, delays[i].lags.last)};
    }
    if (run->options.settle < 0)
        run->lags = all;
    return true;
}

bool delay_find_lags(struct calibration *run, struct error *error)
{
    struct delay delays[MAX_MIRRORS];
    return delay_measure(run, DELAY_USUAL_MAX, DELAY_USUAL_FRAMES, delays, error);
}
