#include "ao/control/trials.h"

#include "ao/control/stability.h"
#include "base/core/common.h"

#include <math.h>
#include <stdlib.h>

#define FADING 0.5 /* a sensor that has lost this much of its gain may lose the rest */

bool trials_create(struct trials *trials, const struct mode_loop *loop, int count,
                   struct error *error)
{
    struct filter one = {0};
    const char *key;
    trials->loop = loop;
    bool made = filter_create(&one, &loop->law, &key, error);
    struct filter *all = &trials->filter;
    *all = one;
    all->columns = count;
    all->has_leaks = true;
    all->table = made ? calloc((size_t)one.rows * count, sizeof(double)) : NULL;
    for (int i = 0; all->table && i < one.rows * count; i++)
        all->table[i] = one.table[i / count];
    filter_free(&one);
    return made && (all->table || error_no_memory(error)) &&
           cascade_create(&trials->cascade, all, count, calloc, error);
}

void trials_free(struct trials *trials)
{
    filter_free(&trials->filter);
    cascade_free(&trials->cascade);
}

void trials_design(struct trials *trials)
{
    double shared = trials->loop->notch_gain;
    for (int i = 0; i < trials->filter.columns; i++) {
        filter_row(&trials->filter, FILTER_GAINS)[i] = shared ? shared : trials->settings[i].gain;
        filter_row(&trials->filter, FILTER_LEAKS)[i] = trials->settings[i].leak;
    }
    filter_tune(&trials->filter, 1, 0);
}

bool trials_create_one(struct trials *one, const struct mode_loop *loop,
                       struct mode_setting setting, struct error *error)
{
    *one = (struct trials){.settings = {setting}};
    bool made = trials_create(one, loop, 1, error);
    if (made)
        trials_design(one);
    return made;
}

/* A damped mode counts as a whole one, since it shares its loop with modes that are. */
bool trials_have_margin(const struct trials *trials, int index)
{
    const struct mode_loop *loop = trials->loop;
    struct plant plant = {trials->filter.open_loop ? 1 : fmax(loop->reach, 1), loop->delay};
    double gain = trials->settings[index].gain;
    return stability_has_margin(&trials->filter, index, gain, plant, loop->margin) &&
           (loop->lost < FADING || stability_outlasts_fading(&trials->filter, index, gain, plant));
}

double complex trials_rejection(const struct trials *trials, int index, double frequency)
{
    double complex path = trials->loop->reach * delay_response(trials->loop->delay, frequency) *
                          filter_response(&trials->filter, NULL, index,
                                          trials->settings[index].gain, 2 * M_PI * frequency);
    return trials->filter.open_loop ? 1 - path : 1 / (1 + path);
}

int trials_first_judged(const struct mode_loop *loop)
{
    double settling = 0;
    for (int i = 0; i < loop->law.notch_count; i++)
        settling = fmax(settling, law_rate(&loop->law) / loop->law.notches[i].width_hz);
    return (int)fmin(settling, loop->series.frames / 3.0);
}

struct run {
    int count, depth;
    double poles[MOST_TRIALS], gains[MOST_TRIALS], residuals[MOST_TRIALS], inputs[MOST_TRIALS];
    double corrections[DELAY_MOST + 2][MOST_TRIALS]; /* as the sensor will see them, by frame */
};

static double *correction_of(struct run *run, int frame)
{
    return run->corrections[(frame + run->depth) % run->depth];
}

static void restart(struct trials *trials, struct run *run, int frame)
{
    const struct mode_series *series = &trials->loop->series;
    for (int i = 0; i < run->count; i++) {
        run->inputs[i] = trials->filter.open_loop ? series->open[frame] : 0;
        for (int age = 0; age < run->depth; age++)
            run->corrections[age][i] = series->applied[frame];
    }
    cascade_settle(&trials->cascade, &trials->filter, run->inputs);
}

VECTORISED static void measure(struct run *run, struct delay_split delay, int frame, double open,
                               bool judged, double *restrict powers)
{
    const double *newer = correction_of(run, frame - delay.whole);
    const double *older = correction_of(run, frame - delay.whole - 1);
    double *restrict residuals = run->residuals;
    for (int i = 0; i < run->count; i++) {
        residuals[i] = open + delay_blend(delay, newer[i], older[i]);
        powers[i] += judged * residuals[i] * residuals[i];
    }
}

/* Without an input the mirror stands. */
VECTORISED static void correct(struct run *run, int frame, const double *input)
{
    const double *last = correction_of(run, frame - 1);
    double *restrict next = correction_of(run, frame);
    for (int i = 0; i < run->count; i++)
        next[i] = input ? run->poles[i] * last[i] - run->gains[i] * input[i] : last[i];
}

static const double *filter_frame(struct trials *trials, struct run *run, double open, int missed)
{
    for (int i = 0; trials->filter.open_loop && i < run->count; i++)
        run->inputs[i] = open;
    cascade_prepare(&trials->cascade, &trials->filter);
    return cascade_step(&trials->cascade, &trials->filter,
                        trials->filter.open_loop ? run->inputs : run->residuals, missed);
}

void trials_run(struct trials *trials, double *seen)
{
    const struct mode_loop *loop = trials->loop;
    const struct mode_series *series = &loop->series;
    struct delay_split delay = delay_split(loop->delay);
    struct run run = {.count = trials->filter.columns, .depth = delay.whole + 2};
    for (int i = 0; i < run.count; i++) {
        run.poles[i] = filter_pole(&trials->filter, i, trials->settings[i].gain);
        run.gains[i] = trials->settings[i].gain * loop->reach;
        trials->powers[i] = 0;
    }
    int first_judged = trials_first_judged(loop), counted = 0, missed = 0;
    for (int frame = 0; frame < series->frames; frame++) {
        enum frame_use use = series->uses[frame];
        bool judged = use == FRAME_COUNTED && frame >= first_judged;
        double open = series->open[frame];
        if (use == FRAME_FIRST) {
            restart(trials, &run, frame);
            missed = 0;
        }
        measure(&run, delay, frame, open, judged, trials->powers);
        correct(&run, frame, use == FRAME_MISSED ? NULL : filter_frame(trials, &run, open, missed));
        missed = use == FRAME_MISSED ? missed + 1 : 0;
        counted += judged;
        if (seen)
            seen[frame] = run.residuals[0] - open;
    }
    for (int i = 0; i < run.count; i++)
        trials->powers[i] =
            isfinite(trials->powers[i]) && counted ? trials->powers[i] / counted : INFINITY;
}

bool trials_try(const struct mode_loop *loop, struct mode_setting setting, double *seen,
                struct trial_outcome *outcome, struct error *error)
{
    struct trials one;
    bool made = trials_create_one(&one, loop, setting, error);
    if (made) {
        trials_run(&one, seen);
        *outcome = (struct trial_outcome){one.powers[0], trials_have_margin(&one, 0)};
    }
    trials_free(&one);
    return made;
}
