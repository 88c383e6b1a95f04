/* Each layer makes the pictures alike at one direction and lag, for a given distance of travel, and
 * the height of that peak is its share. With the distance fixed, fast and slow layers are judged
 * alike, and layers that a fit of one shift would blend stay apart. */
#include "ao/estimate/wind.h"

#include "ao/linalg/vector.h"
#include "base/core/common.h"

#include <stdlib.h>

#define LAG_RATIO 1.18
#define SEARCH_PAIRS 96 /* of pictures, for each trial */
#define FINE_PAIRS 512
#define LEAST_LIKENESS 0.15 /* of the pictures' power */
#define RIVAL 0.6           /* of the best trial's likeness, above which another is looked into */
#define MOST_LAGS 64

struct trial {
    int x, y, lag;
    double likeness;
};

static int stride(const struct curvatures *all)
{
    return all->across + WIND_MARGIN;
}

static double overlap(const struct curvatures *all, const float *early, const float *late,
                      struct trial trial)
{
    int shift = trial.y * stride(all) + trial.x;
    return vector_float_dot(early + GREATER(-shift, 0), late + GREATER(shift, 0),
                            all->across * stride(all) - abs(shift));
}

static const float *picture(const struct curvatures *all, int frame)
{
    return all->pictures +
           (size_t)((all->oldest + frame) % all->frames) * all->across * stride(all);
}

/* The mean product of a point and the one to which it would have been blown. */
static struct trial judge(const struct curvatures *all, struct trial trial, int pairs)
{
    double sum = 0, points = overlap(all, all->known, all->known, trial);
    for (int i = 0; i < pairs; i++) {
        int frame = i * (all->frames - trial.lag) / pairs;
        sum += overlap(all, picture(all, frame), picture(all, frame + trial.lag), trial);
    }
    trial.likeness = sum / pairs / fmax(points, 1);
    return trial;
}

static struct trial best_direction(const struct curvatures *all, int lag)
{
    struct trial best = {.lag = lag};
    for (int y = -WIND_TRAVEL; y <= WIND_TRAVEL; y++)
        for (int x = -WIND_TRAVEL; x <= WIND_TRAVEL; x++) {
            if (lround(hypot(x, y)) != WIND_TRAVEL)
                continue;
            struct trial trial = judge(all, (struct trial){x, y, lag, 0}, SEARCH_PAIRS);
            best = trial.likeness > best.likeness ? trial : best;
        }
    return best;
}

/* The best of the trial's cell and those around it. */
static struct trial climb(const struct curvatures *all, struct trial trial)
{
    struct trial best = {.lag = trial.lag};
    for (int y = trial.y - 1; y <= trial.y + 1; y++)
        for (int x = trial.x - 1; x <= trial.x + 1; x++) {
            struct trial next = judge(all, (struct trial){x, y, trial.lag, 0}, FINE_PAIRS);
            best = next.likeness > best.likeness ? next : best;
        }
    return best;
}

/* Along one axis: how far the top lies from the peak's cell, by a parabola. */
static double refine(const struct curvatures *all, struct trial peak, int x, int y)
{
    double low =
        judge(all, (struct trial){peak.x - x, peak.y - y, peak.lag, 0}, FINE_PAIRS).likeness;
    double high =
        judge(all, (struct trial){peak.x + x, peak.y + y, peak.lag, 0}, FINE_PAIRS).likeness;
    return high == low ? 0
                       : (high - low) / 2 / fmax(2 * peak.likeness - low - high, fabs(high - low));
}

static struct trial search(const struct curvatures *all, int longest_lag)
{
    struct trial trials[MOST_LAGS], best = {0};
    int count = 0;
    double highest = 0;
    for (int lag = 1; lag <= longest_lag && count < MOST_LAGS; lag = (int)ceil(lag * LAG_RATIO)) {
        trials[count] = best_direction(all, lag);
        highest = fmax(highest, trials[count++].likeness);
    }
    for (int i = 0; i < count; i++)
        if (trials[i].likeness > RIVAL * highest) {
            struct trial peak = climb(all, trials[i]);
            best = peak.likeness > best.likeness ? peak : best;
        }
    return best;
}

static struct place velocity_near(const struct curvatures *all, struct trial peak)
{
    return (struct place){(peak.x + refine(all, peak, 1, 0)) / peak.lag,
                          (peak.y + refine(all, peak, 0, 1)) / peak.lag};
}

struct place wind_find(const struct curvatures *curvatures)
{
    int longest_lag = curvatures->frames / 2;
    struct trial peak = search(curvatures, longest_lag);
    double power = judge(curvatures, (struct trial){0}, FINE_PAIRS).likeness;
    if (!(peak.likeness > LEAST_LIKENESS * power))
        return PLACE_UNKNOWN;
    struct place wind = velocity_near(curvatures, peak);
    int lag = 2 * peak.lag; /* further off, other layers pull less at the peak, if it lasts */
    if (lag > longest_lag)
        return wind;
    struct trial far = climb(
        curvatures, (struct trial){(int)lround(wind.x * lag), (int)lround(wind.y * lag), lag, 0});
    return far.likeness > peak.likeness / 2 ? velocity_near(curvatures, far) : wind;
}
