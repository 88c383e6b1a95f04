#include "ao/control/trials.h"

#include "ao/control/stability.h"
#include "ao/linalg/vector.h"
#include "base/core/common.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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
    int count;
    struct delay_split delay;
    double poles[MOST_TRIALS], gains[MOST_TRIALS], powers[MOST_TRIALS];
    double signals[MOST_TRIALS];                     /* on their way through the filter */
    int depth, newest;                               /* of the next, which is a ring */
    double corrections[DELAY_MOST + 2][MOST_TRIALS]; /* as the sensor will see them */
};

static double *correction_of(struct run *run, int age)
{
    return run->corrections[run->newest - age + (age > run->newest ? run->depth : 0)];
}

static void restart(struct trials *trials, struct run *run, int frame)
{
    const struct mode_series *series = &trials->loop->series;
    vector_fill(run->signals, run->count, trials->filter.open_loop ? series->open[frame] : 0);
    for (int age = 0; age < run->depth; age++)
        vector_fill(run->corrections[age], run->count, series->applied[frame]);
    cascade_settle(&trials->cascade, &trials->filter, run->signals);
}

/* Begins a frame. Returns what the sensor sees of the first trial's correction. */
static inline double measure(struct run *run, double open, bool judged)
{
    run->newest = run->newest + 1 < run->depth ? run->newest + 1 : 0;
    const double *restrict newer = correction_of(run, run->delay.whole);
    const double *restrict older = correction_of(run, run->delay.whole + 1);
    for (int i = 0; i < run->count; i++) {
        run->signals[i] = open + delay_blend(run->delay, newer[i], older[i]);
        run->powers[i] += judged * run->signals[i] * run->signals[i];
    }
    return run->signals[0] - open;
}

/* Leaves the filter's outputs in place of its inputs. */
static inline void filter_frame(struct trials *trials, struct run *run, int frame, int missed)
{
    const struct mode_loop *loop = trials->loop;
    double open = loop->filtered ? loop->filtered[frame] : loop->series.open[frame];
    for (int i = 0; trials->filter.open_loop && i < run->count; i++)
        run->signals[i] = open;
    if (loop->filtered || !trials->filter.section_count)
        return;
    cascade_prepare(&trials->cascade, &trials->filter);
    const double *outputs = cascade_step(&trials->cascade, &trials->filter, run->signals, missed);
    for (int i = 0; i < run->count; i++)
        run->signals[i] = outputs[i];
}

static inline void correct(struct run *run, bool stands)
{
    const double *restrict last = correction_of(run, 1);
    double *restrict next = correction_of(run, 0);
    if (stands)
        memcpy(next, last, run->count * sizeof *next);
    else
        for (int i = 0; i < run->count; i++)
            next[i] = run->poles[i] * last[i] - run->gains[i] * run->signals[i];
}

/* Returns the number of frames that were judged. */
VECTORISED static int run_frames(struct trials *trials, struct run *run, double *seen)
{
    const struct mode_series *series = &trials->loop->series;
    int first_judged = trials_first_judged(trials->loop), counted = 0, missed = 0;
    for (int frame = 0; frame < series->frames; frame++) {
        enum frame_use use = series->uses[frame];
        bool judged = use == FRAME_COUNTED && frame >= first_judged;
        double open = series->open[frame];
        if (use == FRAME_FIRST) {
            restart(trials, run, frame);
            missed = 0;
        }
        double first_seen = measure(run, open, judged);
        if (use != FRAME_MISSED)
            filter_frame(trials, run, frame, missed);
        correct(run, use == FRAME_MISSED);
        missed = use == FRAME_MISSED ? missed + 1 : 0;
        counted += judged;
        if (seen)
            seen[frame] = first_seen;
        if (trials->outputs)
            trials->outputs[frame] = run->signals[0];
    }
    return counted;
}

void trials_run(struct trials *trials, double *seen)
{
    struct delay_split delay = delay_split(trials->loop->delay);
    struct run run = {trials->filter.columns, delay, .depth = delay.whole + 2};
    for (int i = 0; i < run.count; i++) {
        run.poles[i] = filter_pole(&trials->filter, i, trials->settings[i].gain);
        run.gains[i] = trials->settings[i].gain * trials->loop->reach;
    }
    int counted = run_frames(trials, &run, seen);
    for (int i = 0; i < run.count; i++)
        trials->powers[i] = isfinite(run.powers[i]) && counted ? run.powers[i] / counted : INFINITY;
}

bool trials_filter_ahead(struct mode_loop *loop, struct error *error)
{
    if (loop->law.kind != LAW_POL || loop->law.notch_count)
        return true;
    struct trials one;
    bool made = trials_create_one(&one, loop, (struct mode_setting){0}, error);
    if (made && one.filter.section_count) {
        one.outputs = calloc(loop->series.frames, sizeof *one.outputs);
        if ((made = one.outputs || error_no_memory(error)))
            trials_run(&one, NULL);
        loop->filtered = one.outputs;
    }
    trials_free(&one);
    return made;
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
