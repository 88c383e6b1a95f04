#include "ao/control/best_gain.h"

#include "ao/linalg/vector.h"

#include <math.h>

#define GAINS MOST_TRIALS /* in equal ratios */
#define GAIN_RANGE 64 /* the largest trial over the least, which still corrects what is static */
#define SCAN_RATIO 1.3
#define LEAST_GAIN 1e-4
#define BISECTIONS 14
#define LEAKS 8
#define LEAK_MUST_SAVE 0.005   /* of the power; less is chance */
#define MOST_LEAK_OF_GAIN 0.25 /* so that most of what is static is corrected */

struct search {
    struct trials one, gains, leaks;
    double ceiling;
};

static bool has_margin(struct search *search, double gain, double leak)
{
    search->one.settings[0] = (struct mode_setting){gain, leak};
    trials_design(&search->one);
    return trials_have_margin(&search->one, 0);
}

/* From above, since a filter can be unstable at low gains too. 0 if there is none. */
static double largest_gain(struct search *search, double leak)
{
    double low = search->ceiling, high = low;
    while (!has_margin(search, low, leak)) {
        high = low;
        if ((low /= SCAN_RATIO) < LEAST_GAIN)
            return 0;
    }
    for (int i = 0; low < high && i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        *(has_margin(search, middle, leak) ? &low : &high) = middle;
    }
    return low;
}

/* The trial of the least power among those with the margin, or -1. The others lose their power. */
static int best_trial(struct trials *trials)
{
    trials_design(trials);
    trials_run(trials, NULL);
    for (;;) {
        int best = vector_lowest(trials->powers, trials->filter.columns);
        if (isinf(trials->powers[best]))
            return -1;
        if (trials_have_margin(trials, best))
            return best;
        trials->powers[best] = INFINITY;
    }
}

static double trial_gain(double largest, double index)
{
    return largest * pow(GAIN_RANGE, index / (GAINS - 1) - 1);
}

/* By a parabola through the best trial and its neighbours. */
static void refine(struct search *search, int index, struct best_gain *best)
{
    const double *powers = search->gains.powers + index;
    double slope = (powers[1] - powers[-1]) / 2, bend = powers[1] - 2 * powers[0] + powers[-1];
    double gain = trial_gain(best->largest, index - slope / bend);
    if (isfinite(bend) && bend > 0 && has_margin(search, gain, best->setting.leak)) {
        best->setting.gain = gain;
        best->power -= slope * slope / (2 * bend);
    }
}

static struct best_gain best_at_leak(struct search *search, double leak)
{
    double largest = largest_gain(search, leak);
    for (int i = 0; i < GAINS; i++)
        search->gains.settings[i] = (struct mode_setting){trial_gain(largest, i), leak};
    int index = largest > 0 ? best_trial(&search->gains) : -1;
    if (index < 0)
        return (struct best_gain){0};
    struct best_gain best = {true, search->gains.settings[index], search->gains.powers[index],
                             largest};
    if (index > 0 && index < GAINS - 1)
        refine(search, index, &best);
    return best;
}

/* The margin is left to the search for the gain that follows: a lower leak takes a little of it. */
static double best_leak(struct trials *trials, double gain, struct gain_search limits)
{
    double least = limits.least_leak;
    double most = fmax(fmin(limits.most_leak, MOST_LEAK_OF_GAIN * gain), least);
    for (int i = 0; i < LEAKS; i++)
        trials->settings[i] =
            (struct mode_setting){gain, least * pow(most / least, i / (LEAKS - 1.0))};
    trials_design(trials);
    trials_run(trials, NULL);
    return trials->settings[vector_lowest(trials->powers, LEAKS)].leak;
}

bool best_gain_find(const struct mode_loop *loop, struct gain_search limits, struct best_gain *best,
                    struct error *error)
{
    struct search search = {.ceiling = loop->law.kind == LAW_POL ? 1 : fmax(limits.start.gain, 1)};
    bool made = trials_create(&search.one, loop, 1, error) &&
                trials_create(&search.gains, loop, GAINS, error) &&
                trials_create(&search.leaks, loop, LEAKS, error);
    *best = made ? best_at_leak(&search, limits.start.leak) : (struct best_gain){0};
    if (best->found && limits.least_leak < limits.most_leak) {
        struct best_gain other =
            best_at_leak(&search, best_leak(&search.leaks, best->setting.gain, limits));
        if (other.found && other.power < (1 - LEAK_MUST_SAVE) * best->power)
            *best = other;
    }
    trials_free(&search.one);
    trials_free(&search.gains);
    trials_free(&search.leaks);
    return made;
}
