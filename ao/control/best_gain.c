/* The loop is run again over the telemetry, at every trial gain at once. Unlike a spectrum, that
 * needs no unbroken stretches, and loses nothing to a window. */
#include "ao/control/mode.h"
#include "base/core/common.h"

#include <math.h>

#define TRIALS 32     /* in equal ratios */
#define GAIN_RANGE 64 /* the largest trial over the least, which still corrects what is static */
#define HISTORY (TUNE_MAX_DELAY + 2)

static double trial_gain(double largest, double index)
{
    return largest * pow(GAIN_RANGE, index / (TRIALS - 1) - 1);
}

struct trials {
    double keeps[TRIALS], gains[TRIALS], powers[TRIALS];
    double corrections[HISTORY][TRIALS]; /* as the sensor will see them, by frame */
};

static void restart(struct trials *trials, double correction)
{
    for (int frame = 0; frame < HISTORY; frame++)
        for (int i = 0; i < TRIALS; i++)
            trials->corrections[frame][i] = correction;
}

static double *correction_of(struct trials *trials, int frame)
{
    return trials->corrections[(frame + HISTORY) % HISTORY];
}

static void step(struct trials *trials, const struct mode_loop *loop, int frame, double open,
                 enum frame_use use)
{
    int whole = (int)loop->delay;
    const double *seen = correction_of(trials, frame - whole);
    const double *seen_before = correction_of(trials, frame - whole - 1);
    const double *last = correction_of(trials, frame - 1);
    double *restrict next = correction_of(trials, frame);
    double part = loop->delay - whole, counts = use == FRAME_COUNTED;
    for (int i = 0; i < TRIALS; i++) {
        double residual = open + (1 - part) * seen[i] + part * seen_before[i];
        double input = loop->pseudo_open ? open : residual;
        trials->powers[i] += counts * residual * residual;
        next[i] =
            use == FRAME_MISSED ? last[i] : trials->keeps[i] * last[i] - trials->gains[i] * input;
    }
}

/* The mean square that the sensor would have measured at each trial gain. */
static void try_gains(const struct mode_loop *loop, const struct mode_series *series,
                      double largest, double powers[TRIALS])
{
    struct trials trials = {0};
    for (int i = 0; i < TRIALS; i++) {
        double gain = trial_gain(largest, i);
        trials.keeps[i] = 1 - loop->leak - (loop->pseudo_open ? gain : 0);
        trials.gains[i] = gain * loop->reach;
    }
    int counted = 0;
    for (int frame = 0; frame < series->frames; frame++) {
        if (series->uses[frame] == FRAME_FIRST)
            restart(&trials, series->applied[frame]);
        step(&trials, loop, frame, series->open[frame], series->uses[frame]);
        counted += series->uses[frame] == FRAME_COUNTED;
    }
    for (int i = 0; i < TRIALS; i++)
        powers[i] = trials.powers[i] / GREATER(counted, 1);
}

/* The fractional index of the least, and that least. */
static double best_trial(const double powers[TRIALS], double *power)
{
    int best = 0;
    for (int i = 1; i < TRIALS; i++)
        best = powers[i] < powers[best] ? i : best;
    *power = powers[best];
    if (best == 0 || best == TRIALS - 1)
        return best;
    double slope = (powers[best + 1] - powers[best - 1]) / 2;
    double bend = powers[best + 1] - 2 * powers[best] + powers[best - 1];
    *power -= slope * slope / (2 * bend);
    return best - slope / bend;
}

double mode_best_gain(const struct mode_loop *loop, const struct mode_series *series,
                      double largest, double *power)
{
    double powers[TRIALS];
    try_gains(loop, series, largest, powers);
    return trial_gain(largest, best_trial(powers, power));
}
