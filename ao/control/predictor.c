/* The filter is 1 + (1 - 1/z) H(z), in front of the law's own smoothing. So H = 0 is the tuned
 * loop, which a ridge falls back to, and what is static is corrected whatever H is. Noise in the
 * frame to be predicted is independent of the past, so least squares aims at the true wavefront. */
#include "ao/control/predictor.h"

#include "ao/linalg/matrix.h"
#include "ao/linalg/vector.h"
#include "base/core/common.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_TERMS (LAW_MAX_TAPS - 1)
#define FOLDS 4          /* parts of the telemetry; each judges a fit to the others */
#define LEAST_RIDGE 1e-4 /* of the mean of the diagonal */
#define RIDGE_RATIO 1.5
#define RIDGES 32
#define LEAST_FIRST_TAP 2e-3 /* of the largest; the law folds it into the matrix */
#define LEAST_POLE 0.1       /* of a smoothing that may be worth a tap to undo */
#define SLUGGISH 1.2         /* a loop's power, over that without its smoothing */

/* The squared residual is power - 2 h.cross + h.gram.h. */
struct normal {
    double gram[MAX_TERMS][MAX_TERMS]; /* the lower half */
    double cross[MAX_TERMS], power;
};

struct fit {
    int terms;
    double pole;  /* of the law's smoothing, if one more tap undoes that; or 0 */
    double scale; /* from a sum of squares to a power */
    struct normal folds[FOLDS], all;
};

/* For a run of frames. `changes[n]` is by how much the sensor would see the correction fall from
 * frame n - 1 to n, without a filter. */
static void add_frames(struct normal *normal, int terms, const double *changes,
                       const double *residuals, int count)
{
    normal->power += vector_dot(residuals, residuals, count);
    for (int i = 0; i < terms; i++) {
        normal->cross[i] += vector_dot(changes - i, residuals, count);
        for (int j = 0; j <= i; j++)
            normal->gram[i][j] += vector_dot(changes - i, changes - j, count);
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

static double ridge_at(int index)
{
    return LEAST_RIDGE * pow(RIDGE_RATIO, index);
}

static void pass_everything(float *section, int taps)
{
    memset(section, 0, sizeof *section * 2 * taps);
    section[0] = section[taps] = 1;
}

static bool make_taps(const struct fit *fit, double ridge, float *taps)
{
    double h[LAW_MAX_TAPS] = {0}, largest = 0;
    if (!solve(&fit->all, fit->terms, ridge, h))
        return false;
    double last = 0;
    for (int i = 0; i <= fit->terms + (fit->pole != 0); i++) {
        double tap = h[i] + (i ? -h[i - 1] : 1);
        taps[i] = (float)((tap - fit->pole * last) / (1 - fit->pole));
        last = tap;
        largest = fmax(largest, fabsf(taps[i]));
    }
    return fabsf(taps[0]) >= LEAST_FIRST_TAP * largest;
}

static void add_fold(struct fit *fit, int fold, const struct mode_loop *loop, const double *changes,
                     const double *residuals)
{
    const struct mode_series *series = &loop->series;
    int first = trials_first_judged(loop), judged = series->frames - first;
    int end = first + DIVIDE_UP((fold + 1) * judged, FOLDS);
    for (int frame = GREATER(first + DIVIDE_UP(fold * judged, FOLDS), fit->terms + 1); frame < end;
         frame++) {
        int start = frame;
        while (frame < end && series->uses[frame] == FRAME_COUNTED)
            frame++;
        if (frame > start)
            add_frames(&fit->folds[fold], fit->terms, changes + start, residuals + start,
                       frame - start);
    }
}

static bool gather(struct fit *fit, const struct mode_loop *loop, struct mode_setting setting,
                   struct trial_outcome *plain, struct error *error)
{
    const struct mode_series *series = &loop->series;
    double *seen = calloc(series->frames, 3 * sizeof *seen);
    if (!seen)
        return error_no_memory(error);
    double *changes = seen + series->frames, *residuals = changes + series->frames;
    bool ran = trials_try(loop, setting, seen, plain, error);
    for (int frame = 1; frame < series->frames; frame++) {
        changes[frame] = seen[frame - 1] - seen[frame];
        residuals[frame] = series->open[frame] + seen[frame];
    }
    for (int fold = 0; ran && fold < FOLDS; fold++)
        add_fold(fit, fold, loop, changes, residuals);
    for (int fold = 0; fold < FOLDS; fold++)
        add_normal(&fit->all, 1, &fit->folds[fold], fit->terms);
    fit->scale = plain->power / fit->all.power;
    free(seen);
    return ran;
}

/* Notches are designed anew around the taps, which the fit cannot know; so the law itself has the
 * last word. */
static bool confirm(const struct mode_loop *loop, struct mode_setting setting,
                    struct law_filter filter, double *power, struct error *error)
{
    struct mode_loop filtered = *loop;
    filtered.law.filter = filter;
    struct trials one;
    bool made = trials_create_one(&one, &filtered, setting, error);
    if (!made || !trials_have_margin(&one, 0)) {
        *power = INFINITY;
    } else if (loop->law.notch_count) {
        trials_run(&one, NULL);
        *power = fmax(*power, one.powers[0]);
    }
    trials_free(&one);
    return made;
}

/* Replaces the section by any that does better. */
static bool try_ridges(const struct fit *fit, const struct mode_loop *loop,
                       struct mode_setting setting, int taps, float *section,
                       struct predictor_outcome *prediction, struct error *error)
{
    float trial[2 * LAW_MAX_TAPS];
    pass_everything(trial, taps);
    for (int i = 0; i < RIDGES; i++) {
        double power = fit->scale * cross_validate(fit, ridge_at(i));
        if (!(power < prediction->outcome.power) || !make_taps(fit, ridge_at(i), trial))
            continue;
        if (!confirm(loop, setting, (struct law_filter){trial, 1, 1, taps}, &power, error))
            return false;
        if (power < prediction->outcome.power) {
            *prediction = (struct predictor_outcome){{power, true}, true};
            memcpy(section, trial, taps * sizeof *section);
        }
    }
    return true;
}

/* A gain that a rough spell has lowered cannot rise again, since the taps make up for it and take
 * the margin. Beside a notch the ridge would hold them near that slow loop, so they are also fitted
 * around the loop that has the same static gain and no smoothing. */
bool predictor_fit(const struct mode_loop *loop, struct mode_setting setting, int taps,
                   float *section, struct predictor_outcome *prediction, struct error *error)
{
    double renewal = setting.gain + setting.leak;
    struct fit fit = {.terms = taps - 1}, brisk = {.terms = taps - 2, .pole = 1 - renewal};
    struct trial_outcome unsmoothed = {INFINITY, false};
    *prediction = (struct predictor_outcome){0};
    pass_everything(section, taps);
    if (!gather(&fit, loop, setting, &prediction->outcome, error))
        return false;
    if (setting.gain > 0 && brisk.terms > 0 && brisk.pole > LEAST_POLE &&
        !gather(&brisk, loop, (struct mode_setting){setting.gain / renewal, setting.leak / renewal},
                &unsmoothed, error))
        return false;
    bool sluggish = prediction->outcome.power > SLUGGISH * unsmoothed.power;
    return (!sluggish || try_ridges(&brisk, loop, setting, taps, section, prediction, error)) &&
           try_ridges(&fit, loop, setting, taps, section, prediction, error);
}
