#include "ao/estimate/wander.h"

#include <stdint.h>

#define SIGNIFICANT 4    /* standard errors */
#define MOST_FREEDOMS 50 /* a few faint boxes may have most of the noise */

void wander_add(struct wander *wander, int frame, int frames, double value)
{
    if (!isfinite(value))
        return;
    double seen = 0;
    for (int i = 0; i < WANDER_PARTS; i++)
        seen += wander->parts[i].count;
    if (seen)
        running_stats_add(&wander->steps, value - wander->last);
    running_stats_add(&wander->parts[(int64_t)frame * WANDER_PARTS / frames], value);
    wander->last = value;
}

double wander_rms(const struct wander *wanders, size_t count)
{
    struct running_stats spread = {0}, noise = {0};
    for (const struct wander *wander = wanders; wander < wanders + count; wander++) {
        struct running_stats means = {0}, weights = {0};
        for (const struct running_stats *part = wander->parts; part < wander->parts + WANDER_PARTS;
             part++)
            if (part->count) {
                running_stats_add(&means, part->mean);
                running_stats_add(&weights, 1 / part->count);
            }
        if (means.count < WANDER_PARTS)
            continue;
        running_stats_add(&spread, running_stats_variance(&means));
        running_stats_add(&noise, running_stats_variance(&wander->steps) / 2 * weights.mean);
    }
    double freedoms = (WANDER_PARTS - 1) * fmin(spread.count, MOST_FREEDOMS);
    double excess = spread.mean - noise.mean;
    return spread.count && excess > SIGNIFICANT * sqrt(2 / freedoms) * noise.mean ? sqrt(excess)
                                                                                  : 0;
}
