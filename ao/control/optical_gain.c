#include "ao/control/optical_gain.h"

#include "base/core/common.h"

#include <math.h>
#include <stdlib.h>

#define CORRELATED 1.5     /* by how much differences raise a sum's variance */
#define MOST_AGREEMENT 1.5 /* of the command with the probe, by the loop's answer to that */
#define FEWEST_FRAMES 256
#define GOOD_ERROR 0.04 /* as a part of the gain */

/* The mirror's response in time, from so many frames before the stated delay to so many after. */
#define EARLY 4
#define LATE 8
#define TAPS (EARLY + 1 + LATE)
#define LEAST_TAP 0.025  /* of their sum */
#define FITTED_TAP 0.012 /* likewise: the fit widens until its outer taps are smaller */
#define RESPONSE_MODES 96
#define RESPONSE_FRAMES 1024

static inline double change(const double *values, int frame)
{
    return values[frame] - values[frame - 1];
}

/* What the sensor measured, with no gain undone. */
static inline double measured_change(const struct series *series, int mode, int frame)
{
    return series->gains.values[mode] * (change(matrix_row(&series->open, mode), frame) +
                                         change(matrix_row(&series->applied, mode), frame));
}

static bool is_usable(const struct series *series, int frame)
{
    for (int i = frame - LATE - 1; i <= frame + EARLY; i++)
        if (i < 0 || i >= series->frames || series->uses[i] == FRAME_FIRST)
            return false;
    for (int i = frame - 1; i <= frame; i++)
        if (series->uses[i] != FRAME_COUNTED)
            return false;
    for (int mode = 0; mode < series->probe.rows; mode++)
        if (matrix_row(&series->probe, mode)[frame] != 0)
            return true;
    return false;
}

int optical_gain_frames(const struct series *series)
{
    int count = 0;
    for (int frame = 0; series->probed_until && frame < series->frames; frame++)
        count += is_usable(series, frame);
    return count;
}

/* Tap j is for the command of j - EARLY frames ago. They add up to 1. */
struct response {
    int first, last;
    double taps[TAPS];
};

/* The probe at each lag times the command at each, and in the last column times the measurement. */
static void correlate(double products[TAPS][TAPS + 1], const struct series *series, int mode,
                      const int *frames, int count)
{
    double own[TAPS][TAPS + 1] = {0}, squares = 0;
    for (int i = 0; i < count; i++) {
        double row[TAPS + 1];
        for (int j = 0; j < TAPS; j++)
            row[j] = change(matrix_row(&series->applied, mode), frames[i] + EARLY - j);
        row[TAPS] = measured_change(series, mode, frames[i]);
        squares += row[TAPS] * row[TAPS];
        for (int j = 0; j < TAPS; j++) {
            double z = change(matrix_row(&series->probe, mode), frames[i] + EARLY - j);
            for (int k = 0; k <= TAPS; k++)
                own[j][k] += z * row[k];
        }
    }
    for (int j = 0; squares > 0 && j < TAPS; j++)
        for (int k = 0; k <= TAPS; k++)
            products[j][k] += own[j][k] / squares;
}

/* For the taps from `first` to `last`. False unless one is positive; those add up to 1. */
static bool solve_response(struct response *response, double products[TAPS][TAPS + 1])
{
    int first = response->first, count = response->last - first + 1;
    double normal[TAPS * TAPS] = {0}, *taps = response->taps + first, sum = 0;
    for (int j = 0; j < count; j++) {
        taps[j] = 0;
        for (int row = first; row < first + count; row++) {
            taps[j] += products[row][first + j] * products[row][TAPS];
            for (int k = 0; k < count; k++)
                normal[j * count + k] += products[row][first + j] * products[row][first + k];
        }
    }
    if (!matrix_solve(&(struct matrix){count, count, normal}, &(struct matrix){count, 1, taps}))
        return false;
    for (int j = 0; j < count; j++)
        sum += fmax(taps[j], 0);
    for (int j = 0; sum > 0 && j < count; j++)
        taps[j] /= sum;
    return sum > 0;
}

/* The last tap that is the mirror's, going by `step` from the peak. A tail that shows is followed
 * to its end. Taps of alternating sign undo a fraction in the stated delay. */
static int follow_tail(const struct response *response, int peak, int step, double delay)
{
    bool alternates = fabs(delay - round(delay)) > LEAST_TAP;
    int end = peak;
    for (; end + step >= response->first && end + step <= response->last; end += step) {
        double next = response->taps[end + step];
        if (!(next > (end == peak ? LEAST_TAP : 0) ||
              (alternates && next < -LEAST_TAP && response->taps[end] > 0)))
            break;
    }
    return end;
}

/* A saturated sensor mixes the modes, and the loop's answer to the probe then shows as a negative
 * tail. That has to be fitted, or it would raise the other taps, but is no part of the gain. */
static struct response trim(const struct response *fitted, double delay)
{
    int peak = fitted->first;
    for (int j = fitted->first; j <= fitted->last; j++)
        peak = fitted->taps[j] > fitted->taps[peak] ? j : peak;
    struct response kept = {follow_tail(fitted, peak, -1, delay),
                            .last = follow_tail(fitted, peak, 1, delay)};
    double sum = 0;
    for (int j = kept.first; j <= kept.last; j++)
        sum += fitted->taps[j];
    for (int j = kept.first; j <= kept.last; j++)
        kept.taps[j] = fitted->taps[j] / sum;
    return kept;
}

/* The probe changes in every frame, so a mirror's lag or a delay that is a little off would be
 * taken for a gain. All modes share the response. Each tap costs precision, so it has only those
 * that show. */
static struct response find_response(const struct series *series, const int *frames, int count)
{
    double products[TAPS][TAPS + 1] = {0};
    int modes = series->open.rows;
    for (int mode = 0; mode < modes; mode += DIVIDE_UP(modes, RESPONSE_MODES))
        correlate(products, series, mode, frames, LESSER(count, RESPONSE_FRAMES));
    struct response best = {EARLY, EARLY, {[EARLY] = 1}};
    for (struct response tried = {.first = EARLY - 1, .last = EARLY + 1};;) {
        bool solved = solve_response(&tried, products);
        bool earlier = tried.first > 0 && (!solved || fabs(tried.taps[tried.first]) > FITTED_TAP);
        bool later =
            tried.last < TAPS - 1 && (!solved || fabs(tried.taps[tried.last]) > FITTED_TAP);
        best = solved ? tried : best;
        if (!earlier && !later)
            return trim(&best, series->delay);
        tried.first -= earlier;
        tried.last += later;
    }
}

/* Of products of the changes of what the sensor measured, e; of what the matrix says of the
 * command, u; and likewise of the probe, z. Only z is unrelated to the turbulence and the noise. */
struct sums {
    double ez, uz, zz, ee, eu, uu;
};

static void add_frames(struct sums *sums, const struct series *series, int mode,
                       const struct response *response, const int *frames, int count)
{
    struct sums sum = *sums;
    for (int i = 0; i < count; i++) {
        double e = measured_change(series, mode, frames[i]), u = 0, z = 0;
        for (int j = response->first; j <= response->last; j++) {
            u += response->taps[j] *
                 change(matrix_row(&series->applied, mode), frames[i] + EARLY - j);
            z +=
                response->taps[j] * change(matrix_row(&series->probe, mode), frames[i] + EARLY - j);
        }
        sum = (struct sums){sum.ez + e * z, sum.uz + u * z, sum.zz + z * z,
                            sum.ee + e * e, sum.eu + e * u, sum.uu + u * u};
    }
    *sums = sum;
}

/* The inverse of a variance, and that times a gain. */
struct pool {
    double weight, sum;
};

/* As for Zernike's polynomials without piston, counting from 0. */
static int radial_order(int mode)
{
    return (int)((sqrt(8.0 * mode + 9) - 3) / 2);
}

/* Where the probe is faint, it agrees with the command only by chance. That gives no weight, or
 * many modes together would seem sure of the gain by which the loop follows the air: about 0. */
static struct pool pool_of_mode(struct sums sums, int frames)
{
    if (!(sums.uz > 0 && sums.ee > 0))
        return (struct pool){0, 0};
    double gain = sums.ez / sums.uz;
    double rest = fmax(sums.ee - 2 * gain * sums.eu + gain * gain * sums.uu, 1e-9 * sums.ee);
    double weight =
        pow(fmin(sums.uz, MOST_AGREEMENT * sums.zz), 2) * frames / (CORRELATED * sums.zz * rest);
    return (struct pool){weight, weight * gain};
}

static bool is_good(struct pool pool)
{
    return pool.sum > 0 && GOOD_ERROR * pool.sum > sqrt(pool.weight);
}

/* An order takes in its neighbours as far as it must. Its gain differs little from theirs, and the
 * less the higher it is. */
static struct pool pool_around(const struct pool *orders, int count, int order)
{
    struct pool pool = orders[order];
    for (int far = 1; far < count && (!pool.weight || (!is_good(pool) && far <= 1 + order / 4));
         far++)
        for (int other = order - far; other <= order + far; other += 2 * far)
            if (other >= 0 && other < count) {
                pool.weight += orders[other].weight;
                pool.sum += orders[other].sum;
            }
    return pool;
}

static void conclude(struct optical_gains *found, const struct sums *sums, int modes,
                     struct pool *orders)
{
    int count = radial_order(modes - 1) + 1;
    for (int order = 0; order < count; order++)
        orders[order] = (struct pool){0, 0};
    for (int mode = 0; mode < modes; mode++) {
        struct pool own = pool_of_mode(sums[mode], found->frames);
        orders[radial_order(mode)].weight += own.weight;
        orders[radial_order(mode)].sum += own.sum;
    }
    double sum = 0, variances = 0;
    for (int mode = 0; mode < modes; mode++) {
        struct pool pool = pool_around(orders, count, radial_order(mode));
        sum += found->gains.values[mode] = pool.weight > 0 ? (float)(pool.sum / pool.weight) : 0;
        variances += pool.weight > 0 ? 1 / pool.weight : 0;
    }
    found->mean = sum / modes;
    found->error = sqrt(variances / modes);
}

bool optical_gain_measure(struct optical_gains *found, const struct series *series,
                          struct error *error)
{
    int modes = series->open.rows, usable = 0;
    *found = (struct optical_gains){.gains = {1, {modes}, calloc(modes, sizeof(float)), PIXEL_F32}};
    struct sums *sums = calloc(modes, sizeof *sums);
    struct pool *orders = calloc(modes, sizeof *orders);
    int *frames = calloc(series->capacity, sizeof *frames); /* the newest first */
    bool allocated = found->gains.values && sums && orders && frames;
    for (int frame = series->frames - 1; allocated && frame >= 0; frame--)
        if (is_usable(series, frame))
            frames[usable++] = frame;
    struct response response = find_response(series, frames, usable);
    while (found->frames < usable && !(found->error < GOOD_ERROR * found->mean)) {
        int more = LESSER(GREATER(found->frames, FEWEST_FRAMES), usable - found->frames);
        for (int mode = 0; mode < modes; mode++)
            add_frames(&sums[mode], series, mode, &response, frames + found->frames, more);
        found->frames += more;
        conclude(found, sums, modes, orders);
    }
    free(sums);
    free(orders);
    free(frames);
    return allocated || error_no_memory(error);
}
