#include "ao/estimate/probe_round.h"

#include "ao/control/delay.h"
#include "ao/linalg/floats.h"
#include "ao/linalg/vector.h"
#include "base/core/random.h"

#include <math.h>
#include <string.h>

#define BLOCKS 24

static bool draw_signs(struct probe_round *round, const float *amplitudes, size_t steps,
                       uint64_t seed, struct error *error)
{
    size_t actuators = round->layout->actuators, hold = probe_round_hold(round);
    size_t rows = LESSER(steps, GREATER(MAX_DISTURBANCE_VALUES / actuators / hold, 2)) * hold;
    struct random random = {seed};
    if (!floats_zeros(&round->signs, rows, actuators, error))
        return false;
    for (size_t row = 0; row < rows; row++) {
        float *signs = floats_row(&round->signs, row);
        if (row % hold)
            memcpy(signs, signs - actuators, actuators * sizeof *signs);
        else
            for (size_t i = 0; i < actuators; i++)
                signs[i] = random_below(&random, 2) ? amplitudes[i] : -amplitudes[i];
    }
    return true;
}

bool probe_round_begin(struct probe_round *round, const float *amplitudes, int unsettled,
                       int frames, uint64_t seed, struct error *error)
{
    int slopes = round->layout->slopes, actuators = round->layout->actuators;
    probe_round_free(round);
    round->unsettled = unsettled;
    round->length = unsettled + ROUND_UP(frames, BLOCKS);
    int steps = round->length / probe_round_hold(round) + 1;
    return probing_reserve(&round->probing, steps, slopes, actuators, error) &&
           matrix_zeros(&round->blocks, BLOCKS, slopes + actuators, error) &&
           matrix_zeros(&round->sent, round->lags.last + 1, actuators, error) &&
           matrix_zeros(&round->step, 1, slopes + actuators, error) &&
           matrix_zeros(&round->before, 1, slopes + actuators, error) &&
           draw_signs(round, amplitudes, steps, seed, error);
}

void probe_round_free(struct probe_round *round)
{
    array_free(&round->signs);
    probing_free(&round->probing);
    matrix_free(&round->blocks);
    matrix_free(&round->sent);
    matrix_free(&round->step);
    matrix_free(&round->before);
    *round = (struct probe_round){round->layout, round->delays, .lags = round->lags};
}

static const float *signs_seen_at(const struct probe_round *round, uint64_t position)
{
    return floats_row(&round->signs, (position - round->lags.last) % round->signs.shape[0]);
}

static double *sent_at(const struct probe_round *round, uint64_t position)
{
    return matrix_row(&round->sent, (int)(position % round->sent.rows));
}

static void add_row(struct probe_round *round)
{
    struct probing *probing = &round->probing;
    size_t row = probing->rows++, slopes = probing->slope_count, actuators = probing->actuators;
    const double *now = round->step.values, *before = round->before.values;
    const float *signs = signs_seen_at(round, round->position),
                *old_signs = signs_seen_at(round, round->stepped);
    for (size_t i = 0; i < slopes; i++)
        probing->slopes[row * slopes + i] = (float)(now[i] - before[i]);
    for (size_t i = 0; i < actuators; i++) {
        probing->commands[row * actuators + i] = (float)(now[slopes + i] - before[slopes + i]);
        probing->probe[row * actuators + i] = signs[i] - old_signs[i];
    }
}

/* The probe stands still through the lags, but the loop's answer to it does not. */
static void find_seen(const struct probe_round *round, int index, double *command)
{
    const struct layout_mirror *mirror = &round->layout->mirrors[index];
    struct delay_split delay = delay_split(fmin(round->delays[index], round->lags.last));
    const double *newer = sent_at(round, round->position - delay.whole),
                 *older = sent_at(round, round->position - delay.whole - 1);
    for (int i = mirror->first_actuator; i < mirror->first_actuator + mirror->actuators; i++)
        command[i] = delay_blend(delay, newer[i], older[i]);
}

static void take_step(struct probe_round *round, const float *slopes)
{
    int hold = probe_round_hold(round), count = round->layout->slopes;
    for (int i = 0; i < count; i++)
        round->step.values[i] = isfinite(slopes[i]) ? slopes[i] : 0;
    for (int i = 0; i < round->layout->mirror_count; i++)
        find_seen(round, i, round->step.values + count);
    if (round->frames >= round->unsettled && round->stepped &&
        round->stepped + hold == round->position)
        add_row(round);
    vector_swap(round->step.values, round->before.values, round->step.columns);
    round->stepped = round->position;
}

static void add_to_block(struct probe_round *round, const float *values)
{
    int length = (round->length - round->unsettled) / BLOCKS, slopes = round->layout->slopes;
    double *mean = matrix_row(&round->blocks, (round->frames - round->unsettled) / length);
    for (int i = 0; i < round->blocks.columns; i++) {
        double value = isfinite(values[i]) ? values[i] : 0;
        mean[i] += value / length;
        round->power += i < slopes ? value * value / length / slopes / BLOCKS : 0;
    }
}

void probe_round_add(struct probe_round *round, uint64_t position, const float *values)
{
    uint64_t last = round->lags.last;
    round->unbroken = position == round->position + 1 ? round->unbroken + 1 : 1;
    round->position = position;
    for (int i = 0; i < round->sent.columns; i++)
        sent_at(round, position)[i] = values[round->layout->slopes + i];
    if (round->unbroken > last && (position - last) % probe_round_hold(round) == 0)
        take_step(round, values);
    if (round->frames >= round->unsettled)
        add_to_block(round, values);
    round->frames++;
}

bool probe_round_is_whole(const struct probe_round *round)
{
    return round->probing.rows >
           (round->length - round->unsettled) / probe_round_hold(round) / 4 + 1;
}
