/* The filter is 1 + (1 - 1/z) H(z), in front of the law's own smoothing. So H = 0 is the tuned
 * loop, which a ridge falls back to, and what is static is corrected whatever H is. Noise in the
 * frame to be predicted is independent of the past, so least squares aims at the true wavefront. */
#include "ao/control/mode.h"
#include "ao/linalg/matrix.h"

#include <math.h>
#include <string.h>

#define MAX_TERMS (TUNE_MAX_TAPS - 1)
#define FOLDS 4          /* parts of the telemetry; each judges a fit to the others */
#define LEAST_RIDGE 1e-4 /* of the mean of the diagonal */
#define RIDGE_RATIO 1.5
#define RIDGES 32
#define LEAST_FIRST_TAP 2e-3 /* of the largest; the law folds it into the matrix */

/* The squared residual is power - 2 h.cross + h.gram.h. */
struct normal {
    double gram[MAX_TERMS][MAX_TERMS]; /* the lower half */
    double cross[MAX_TERMS], power;
};

struct fit {
    int terms;
    struct normal folds[FOLDS], all;
};

/* What the sensor would see of the correction without a filter, with its sign turned. */
static void follow(const struct mode_loop *loop, const struct mode_series *series, double gain,
                   double *seen)
{
    double state = 0;
    for (int frame = 0; frame < series->frames; frame++) {
        if (series->uses[frame] == FRAME_FIRST)
            state = -series->applied[frame];
        if (series->uses[frame] != FRAME_MISSED)
            state = (1 - gain - loop->leak) * state + gain * loop->reach * series->open[frame];
        seen[frame] = state;
    }
    int whole = (int)loop->delay;
    double part = loop->delay - whole;
    for (int frame = series->frames - 1; frame > whole; frame--)
        seen[frame] = (1 - part) * seen[frame - whole] + part * seen[frame - whole - 1];
}

static void add_frame(struct normal *normal, int terms, const double *seen, double open)
{
    double residual = open - seen[0], changes[MAX_TERMS];
    normal->power += residual * residual;
    for (int i = 0; i < terms; i++) {
        changes[i] = seen[-i] - seen[-i - 1];
        normal->cross[i] += changes[i] * residual;
        for (int j = 0; j <= i; j++)
            normal->gram[i][j] += changes[i] * changes[j];
    }
}

static void add_normal(struct normal *sum, double sign, const struct normal *other, int terms)
{
    sum->power += sign * other->power;
    for (int i = 0; i < terms; i++) {
        sum->cross[i] += sign * other->cross[i];
        for (int j = 0; j <= i; j++)
            sum->gram[i][j] += sign * other->gram[i][j];
    }
}

static double power_left(const struct normal *normal, int terms, const double *h)
{
    double power = normal->power;
    for (int i = 0; i < terms; i++) {
        power += h[i] * (h[i] * normal->gram[i][i] - 2 * normal->cross[i]);
        for (int j = 0; j < i; j++)
            power += 2 * h[i] * h[j] * normal->gram[i][j];
    }
    return power;
}

static bool solve(const struct normal *normal, int terms, double ridge, double *h)
{
    double gram[MAX_TERMS * MAX_TERMS];
    for (int i = 0; i < terms; i++) {
        for (int j = 0; j < i; j++)
            gram[i * terms + j] = gram[j * terms + i] = normal->gram[i][j];
        gram[i * terms + i] = normal->gram[i][i] * (1 + ridge);
        h[i] = normal->cross[i];
    }
    return matrix_solve(&(struct matrix){terms, terms, gram}, &(struct matrix){terms, 1, h});
}

/* The squared residual of each fold under a fit to the others. */
static double cross_validate(const struct fit *fit, double ridge)
{
    double power = 0, h[MAX_TERMS];
    for (int fold = 0; fold < FOLDS; fold++) {
        struct normal others = fit->all;
        add_normal(&others, -1, &fit->folds[fold], fit->terms);
        if (!solve(&others, fit->terms, ridge, h))
            return INFINITY;
        power += power_left(&fit->folds[fold], fit->terms, h);
    }
    return power;
}

static bool make_taps(const struct fit *fit, double ridge, double *taps)
{
    double h[TUNE_MAX_TAPS] = {0}, largest = 0;
    if (!solve(&fit->all, fit->terms, ridge, h))
        return false;
    for (int i = 0; i <= fit->terms; i++) {
        taps[i] = h[i] + (i ? -h[i - 1] : 1);
        largest = fmax(largest, fabs(taps[i]));
    }
    return fabs(taps[0]) >= LEAST_FIRST_TAP * largest;
}

double mode_fit_predictor(const struct mode_loop *loop, const struct mode_series *series,
                          double gain, double margin, double *taps, int tap_count, double *room)
{
    struct fit fit = {.terms = tap_count - 1};
    follow(loop, series, gain, room);
    for (int frame = tap_count; frame < series->frames; frame++)
        if (series->uses[frame] == FRAME_COUNTED)
            add_frame(&fit.folds[frame * FOLDS / series->frames], fit.terms, room + frame,
                      series->open[frame]);
    for (int fold = 0; fold < FOLDS; fold++)
        add_normal(&fit.all, 1, &fit.folds[fold], fit.terms);
    memset(taps, 0, tap_count * sizeof *taps);
    taps[0] = 1;
    double least = fit.all.power, trial[TUNE_MAX_TAPS];
    for (int i = 0; i < RIDGES; i++) {
        double ridge = LEAST_RIDGE * pow(RIDGE_RATIO, i);
        if (!make_taps(&fit, ridge, trial) || !mode_is_robust(loop, gain, trial, tap_count, margin))
            continue;
        double power = cross_validate(&fit, ridge);
        if (power < least) {
            least = power;
            memcpy(taps, trial, tap_count * sizeof *taps);
        }
    }
    return fit.all.power > 0 ? least / fit.all.power : 1;
}
