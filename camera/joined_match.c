#include "camera/joined_match.h"

#define NEAR (MATCH_LEAD + 2) /* numbers this close can be in the queues together */
#define MOST_DOUBTS 16        /* cameras dropping frames by turns, without a match */
#define MOST_STRAYS 8         /* matches in a row whose frames came too far apart */

static int64_t lead_of(const struct match *match, const struct stamp *stamps, int camera)
{
    return (int64_t)(stamps[camera].number - match->offsets[camera] - stamps[0].number);
}

/* The camera with the least of some value, and how far the greatest lies above. */
struct spread {
    int least;
    uint64_t range;
};

static struct spread spread_of(const int64_t *values, int count)
{
    int least = 0, most = 0;
    for (int i = 1; i < count; i++) {
        least = values[i] < values[least] ? i : least;
        most = values[i] > values[most] ? i : most;
    }
    return (struct spread){least, (uint64_t)values[most] - (uint64_t)values[least]};
}

static struct spread spread_of_numbers(const struct match *match, const struct stamp *stamps)
{
    int64_t leads[MAX_CAMERAS] = {0};
    for (int i = 0; i < match->count; i++)
        leads[i] = lead_of(match, stamps, i);
    return spread_of(leads, match->count);
}

static struct spread spread_of_times(const struct match *match, const struct stamp *stamps)
{
    int64_t times_ns[MAX_CAMERAS] = {0};
    for (int i = 0; i < match->count; i++)
        times_ns[i] = stamps[i].time_ns;
    return spread_of(times_ns, match->count);
}

static void unalign(struct match *match, bool counts_differ)
{
    *match =
        (struct match){.rule = match->rule, .count = match->count, .counts_differ = counts_differ};
}

/* Whether the numbers are taken at their word, whenever the frames come. */
static bool shares_a_count(const struct match *match)
{
    bool shared = match->rule != MATCH_TIME;
    for (int i = 0; i < match->count; i++)
        shared &= match->offsets[i] == 0;
    return shared;
}

static bool align(struct match *match, const struct stamp *stamps, int64_t period_ns)
{
    if (match->rule == MATCH_NUMBER || (match->rule == MATCH_AUTO && !match->counts_differ &&
                                        spread_of_numbers(match, stamps).range <= NEAR))
        return true;
    if (period_ns > 0 && spread_of_times(match, stamps).range > (uint64_t)period_ns / 2)
        return false;
    for (int i = 0; i < match->count; i++)
        match->offsets[i] = stamps[i].number - stamps[0].number;
    return true;
}

/* A camera that misses a trigger does not count it, and is a period late from then on. */
static void watch_times(struct match *match, uint64_t apart_ns, int64_t period_ns)
{
    bool strays = !shares_a_count(match) && period_ns > 0 && apart_ns > (uint64_t)period_ns / 4 * 3;
    match->strays = strays ? match->strays + 1 : 0;
    if (match->strays == MOST_STRAYS)
        unalign(match, true);
}

int match_judge(struct match *match, const struct stamp *stamps, int64_t period_ns)
{
    struct spread times = spread_of_times(match, stamps);
    match->aligned = match->aligned || align(match, stamps, period_ns);
    if (!match->aligned)
        return times.least;
    struct spread numbers = spread_of_numbers(match, stamps);
    if (numbers.range > 0) /* far apart, the lower number may be the newer frame, after a wrap */
        return numbers.range <= NEAR ? numbers.least : times.least;
    match->doubts = 0;
    watch_times(match, times.range, period_ns);
    return MATCHED;
}

void match_note_drop(struct match *match, int camera)
{
    match->doubts += camera != match->last_dropped;
    match->last_dropped = camera;
    if (match->doubts == MOST_DOUBTS)
        unalign(match, true);
}

void match_note_restart(struct match *match)
{
    unalign(match, false);
}
