/* The delay from a command to the sensor. One pattern is played with a random sign at each frame,
 * and what the sensor sees of it is fitted to the commands of the frames before. */
#include "tools/calibrate/delay.h"

#include "base/core/random.h"
#include "tools/calibrate/excitation.h"

#include <stdlib.h>
#include <string.h>

#define FRAMES_PER_LAG 5       /* at least */
#define LONG_FRAMES 1000       /* at most, when the amplitude can grow no further */
#define FIRST_AMPLITUDE 0.0025 /* of the mirror's range */
#define GOOD_ERROR 0.008       /* of each lag's share of the response */
#define WORST_ERROR 0.06
#define SIGNIFICANT 3.5 /* standard errors */
#define LEAST_SHARE 0.015
#define SEED 6

struct trial {
    const struct excitation *excitation;
    int lags, frames;
    double amplitude;
    struct matrix pattern;    /* one row */
    struct matrix commands;   /* (frames, lags): along the pattern, for the frames before each */
    struct matrix slopes;     /* (frames, slopes) */
    struct matrix shares;     /* (lags, 1): the impulse response, with a peak of 1 */
    struct matrix covariance; /* (lags, lags): of the shares */
    double error;             /* of the least certain share */
    double period_s;
};

static bool play_signs(const struct trial *trial, struct playing *playing, struct error *error)
{
    struct calibration *run = trial->excitation->run;
    size_t count = LESSER((size_t)trial->frames + trial->lags, 4096);
    struct array steps = {2,
                          {count, run->size.actuators},
                          calloc(count * run->size.actuators, sizeof(float)),
                          PIXEL_F32};
    struct random random = {SEED};
    for (size_t step = 0; steps.values && step < count; step++)
        excitation_spread(trial->excitation, trial->pattern.values,
                          random_below(&random, 2) ? trial->amplitude : -trial->amplitude,
                          steps.values + step * run->size.actuators);
    bool begun =
        (steps.values || error_no_memory(error)) && excitation_play(run, &steps, playing, error);
    array_free(&steps);
    return begun;
}

static void take_slopes(const struct trial *trial, int row, const float *slopes)
{
    for (int i = 0; i < trial->slopes.columns; i++)
        matrix_row(&trial->slopes, row)[i] = isfinite(slopes[i]) ? slopes[i] : 0;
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
    for (int row = 0; row < trial->frames;) {
        uint64_t position, index = run->record_index;
        const struct telemetry_record *record =
            excitation_next_frame(run, &playing, &position, error);
        if (!record)
            return false;
        if (!start_ns || run->record_index != index + 1) {
            known_from = position;
            start_ns = record->pixel_ns;
        }
        double *past = matrix_row(&trial->commands, row);
        advance(past, trial->lags, position - before,
                excitation_along(trial->excitation, trial->pattern.values, record));
        before = position;
        if (position - known_from < (uint64_t)trial->lags)
            continue;
        trial->period_s = (double)(record->pixel_ns - start_ns) * 1e-9 / (position - known_from);
        take_slopes(trial, row, record->values);
        if (++row < trial->frames)
            memcpy(matrix_row(&trial->commands, row), past, trial->lags * sizeof *past);
    }
    return true;
}

static void remove_means(const struct matrix *matrix)
{
    for (int column = 0; column < matrix->columns; column++) {
        struct running_stats stats = {0};
        for (int row = 0; row < matrix->rows; row++)
            running_stats_add(&stats, matrix_row(matrix, row)[column]);
        for (int row = 0; row < matrix->rows; row++)
            matrix_row(matrix, row)[column] -= stats.mean;
    }
}

/* One half of the frames shows what the pattern looks like, and the other is measured along that:
 * noise is then never taken for a response. */
static bool project_half(const struct trial *trial, int half, const struct matrix *signal,
                         struct error *error)
{
    int count = trial->frames / 2, own = half * count, other = (1 - half) * count, best = 0;
    struct matrix commands = matrix_rows(&trial->commands, other, count), looks = {0};
    struct matrix slopes = matrix_rows(&trial->slopes, other, count);
    bool done = matrix_product(&looks, &commands, TRANSPOSED, &slopes, AS_IS, error);
    for (int lag = 0; done && lag < trial->lags; lag++)
        best = matrix_row_norm(&looks, lag) > matrix_row_norm(&looks, best) ? lag : best;
    if (done && matrix_row_norm(&looks, best) > 0) {
        struct matrix look = matrix_rows(&looks, best, 1), part = matrix_rows(signal, own, count);
        slopes = matrix_rows(&trial->slopes, own, count);
        matrix_add_product(&part, 1 / matrix_row_norm(&looks, best), &slopes, AS_IS, &look,
                           TRANSPOSED);
    }
    matrix_free(&looks);
    return done;
}

/* Scales the shares by their highest and sets their errors; `signal` becomes the misfit. */
static void weigh(struct trial *trial, const struct matrix *signal)
{
    matrix_add_product(signal, -1, &trial->commands, AS_IS, &trial->shares, AS_IS);
    double misfit = 0, highest = 0, variance = 0;
    for (int row = 0; row < trial->frames; row++)
        misfit += pow(signal->values[row], 2) / (trial->frames - trial->lags - 1);
    for (int lag = 0; lag < trial->lags; lag++)
        highest = fmax(highest, trial->shares.values[lag]);
    for (int lag = 0; highest > 0 && lag < trial->lags; lag++) {
        trial->shares.values[lag] /= highest;
        matrix_scale_row(&trial->covariance, lag, misfit / (highest * highest));
        variance = fmax(variance, matrix_row(&trial->covariance, lag)[lag]);
    }
    trial->error = highest > 0 ? sqrt(variance) : INFINITY;
}

/* The whole inverse is needed for the errors: the guard's ramps make each command resemble the
 * last, and neighbouring lags are then hard to tell apart. */
static bool invert(const struct matrix *gram, const struct matrix *reconstructor)
{
    for (int row = 0; row < gram->rows; row++)
        for (int column = 0; column < gram->columns; column++)
            matrix_row(reconstructor, row)[column] = row == column;
    return matrix_solve(gram, reconstructor);
}

static bool fit(struct trial *trial, struct error *error)
{
    struct matrix signal = {0}, gram = {0}, sides = {0};
    remove_means(&trial->commands);
    remove_means(&trial->slopes);
    matrix_free(&trial->shares);
    bool done = matrix_zeros(&trial->shares, trial->lags, 1, error) &&
                matrix_zeros(&signal, trial->frames, 1, error) &&
                project_half(trial, 0, &signal, error) && project_half(trial, 1, &signal, error) &&
                matrix_gram(&gram, &trial->commands, TRANSPOSED, error) &&
                matrix_product(&sides, &trial->commands, TRANSPOSED, &signal, AS_IS, error);
    trial->error = INFINITY;
    if (done && invert(&gram, &trial->covariance)) {
        matrix_add_product(&trial->shares, 1, &trial->covariance, AS_IS, &sides, AS_IS);
        weigh(trial, &signal);
    }
    matrix_free(&sides);
    matrix_free(&signal);
    matrix_free(&gram);
    return done;
}

static bool make_room(struct trial *trial, int frames, struct error *error)
{
    trial->frames = 2 * (frames / 2);
    matrix_free(&trial->commands);
    matrix_free(&trial->slopes);
    return matrix_zeros(&trial->commands, trial->frames, trial->lags, error) &&
           matrix_zeros(&trial->slopes, trial->frames, (int)trial->excitation->run->size.slopes,
                        error);
}

/* The smallest amplitude that will do, since a sensor's bend would shift a fractional delay. It
 * stays within a few of the guard's steps, so that the signs stay random. */
static bool try_amplitudes(struct trial *trial, struct error *error)
{
    const struct excitation *excitation = trial->excitation;
    double given = excitation->run->options.amplitude;
    double top = given ? given
                       : fmin(EXCITATION_LARGEST_POKE * excitation_range(excitation),
                              2 * excitation->max_step);
    trial->amplitude = given ? given : fmin(FIRST_AMPLITUDE * excitation_range(excitation), top);
    while (record_frames(trial, error) && fit(trial, error)) {
        if (trial->error <= GOOD_ERROR || trial->amplitude >= top)
            return true;
        double factor = fmin(fmax(1.3 * trial->error / GOOD_ERROR, 2), 5);
        trial->amplitude = fmin(factor * trial->amplitude, top);
    }
    return false;
}

/* A response that is still noisy at the largest amplitude gets one longer round. */
static bool try_longer(struct trial *trial, struct error *error)
{
    double frames = fmin(1.3 * pow(trial->error / GOOD_ERROR, 2) * trial->frames, LONG_FRAMES);
    bool glimpsed = SIGNIFICANT * trial->error < 1;
    if (trial->error <= GOOD_ERROR || !glimpsed || frames <= trial->frames)
        return true;
    return make_room(trial, (int)frames, error) && record_frames(trial, error) && fit(trial, error);
}

/* Of the shares' moment about `mean`. It counts a lag more on each side, which may hide a share. */
static double moment_error(const struct trial *trial, int first, int last, double mean)
{
    int from = GREATER(first - 1, 0), to = LESSER(last + 1, trial->lags - 1);
    double variance = 0;
    for (int a = from; a <= to; a++)
        for (int b = from; b <= to; b++)
            variance += (a - mean) * (b - mean) * matrix_row(&trial->covariance, a)[b];
    return sqrt(variance);
}

/* The mean lag, over the run of lags about the highest that stand out. */
static struct delay delay_of(const struct trial *trial)
{
    const double *shares = trial->shares.values;
    double least = fmax(SIGNIFICANT * trial->error, LEAST_SHARE), sum = 0, moment = 0;
    int first = 0;
    while (first < trial->lags - 1 && shares[first] < 1)
        first++;
    int last = first;
    while (first > 0 && shares[first - 1] > least)
        first--;
    while (last < trial->lags - 1 && shares[last + 1] > least)
        last++;
    for (int lag = first; lag <= last; lag++) {
        sum += shares[lag];
        moment += lag * shares[lag];
    }
    int doubt = trial->error > GOOD_ERROR; /* a small share may be hidden on either side */
    return (struct delay){moment / sum,
                          moment_error(trial, first, last, moment / sum) / sum,
                          trial->period_s,
                          {GREATER(first - doubt, 1), GREATER(last + doubt, 1)}};
}

static bool conclude(const struct trial *trial, struct delay *delay, struct error *error)
{
    bool seen = trial->error <= WORST_ERROR;
    *delay = seen ? delay_of(trial) : (struct delay){0};
    return (seen && delay->lags.last < trial->lags - 1) ||
           error_runtime(error,
                         "the sensor saw no response to a pattern of %g within %d frames; check "
                         "the light, the mirror's power and that the air is still, or give "
                         "`aortc calibrate latency` more --frames or a longer --max-delay",
                         trial->amplitude, trial->lags - 3);
}

static bool measure_mirror(struct calibration *run, const struct layout_mirror *mirror,
                           int max_delay, int frames, struct delay *delay, struct error *error)
{
    struct excitation excitation = {0};
    struct trial trial = {&excitation, max_delay + 3, .frames = 0};
    struct random random = {SEED};
    bool done = excitation_open(&excitation, run, mirror, error) &&
                matrix_zeros(&trial.pattern, 1, excitation.count, error) &&
                matrix_zeros(&trial.covariance, trial.lags, trial.lags, error) &&
                make_room(&trial, GREATER(frames, FRAMES_PER_LAG * trial.lags), error);
    for (int i = 0; done && i < excitation.count; i++)
        trial.pattern.values[i] = random_below(&random, 2) ? 1 : -1;
    done =
        done &&
        excitation_stop(run, try_amplitudes(&trial, error) && try_longer(&trial, error), error) &&
        conclude(&trial, delay, error);
    matrix_free(&trial.pattern);
    matrix_free(&trial.commands);
    matrix_free(&trial.slopes);
    matrix_free(&trial.shares);
    matrix_free(&trial.covariance);
    excitation_close(&excitation);
    return done || (*mirror->name && error_prefix(error, "%s: ", mirror->name));
}

bool delay_measure(struct calibration *run, int max_delay, int frames, struct delay *delays,
                   struct error *error)
{
    struct lags all = {INT32_MAX, 0};
    for (int i = 0; i < run->layout.mirror_count; i++) {
        if (!measure_mirror(run, &run->layout.mirrors[i], max_delay, frames, &delays[i], error))
            return false;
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
