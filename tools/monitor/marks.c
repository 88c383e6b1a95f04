/* A record has only the number of clipped actuators, so they are known by standing at a limit. */
#include "tools/monitor/frame_summary.h"

#include <math.h>
#include <string.h>

#define NEAR_LIMIT 1e-5 /* of the mirror's range, for the guard's rounding */
#define NEAR_SUM 0.99   /* the guard shortens a move in steps, and so stops short of max_sum */

/* One mirror's part of a summary. */
struct share {
    const struct system *system;
    const struct layout_mirror *mirror;
    const float *command;
    unsigned char *marks;
};

static json_t *setting(struct share share, const char *key)
{
    return system_value(share.system, "mirror", share.mirror->name, key);
}

static double margin(struct share share)
{
    return NEAR_LIMIT * (share.mirror->max - share.mirror->min);
}

/* The least that counts as reaching this limit on a distance. */
static double reach(struct share share, const char *key)
{
    double limit = json_number_value(setting(share, key));
    return limit ? fmax(limit - margin(share), limit / 2) : INFINITY;
}

static void mark_range(struct share share, struct kept_array *lows, struct kept_array *highs)
{
    const struct layout_mirror *mirror = share.mirror;
    const float *low = system_keep_array(lows, setting(share, "actuator_min"), mirror->actuators);
    const float *high = system_keep_array(highs, setting(share, "actuator_max"), mirror->actuators);
    for (int i = 0; i < mirror->actuators; i++)
        if (share.command[i] <= fmax(mirror->min, low ? low[i] : NAN) + margin(share) ||
            share.command[i] >= fmin(mirror->max, high ? high[i] : NAN) - margin(share))
            share.marks[i] = MARK_CLIPPED;
}

static void mark_steps(struct share share, const float *last)
{
    double step = reach(share, "max_step");
    for (int i = 0; i < share.mirror->actuators; i++)
        if (fabsf(share.command[i] - last[i]) >= step)
            share.marks[i] = MARK_CLIPPED;
}

static void mark_pair(struct share share, int actuator, int cell, double difference)
{
    int other = share.mirror->occupants[cell];
    if (other >= 0 && fabsf(share.command[actuator] - share.command[other]) >= difference)
        share.marks[actuator] = share.marks[other] = MARK_CLIPPED;
}

static void mark_neighbours(struct share share)
{
    const struct layout_mirror *mirror = share.mirror;
    double difference = reach(share, "max_difference");
    for (int i = 0; mirror->occupants && i < mirror->actuators; i++) {
        int cell = mirror->cells[i];
        if (cell % mirror->columns + 1 < mirror->columns)
            mark_pair(share, i, cell + 1, difference);
        if (cell / mirror->columns + 1 < mirror->rows)
            mark_pair(share, i, cell + mirror->columns, difference);
    }
}

/* That limit holds back the whole mirror. */
static void mark_sum(struct share share)
{
    double sum = 0, limit = json_number_value(setting(share, "max_sum"));
    for (int i = 0; i < share.mirror->actuators; i++)
        sum += fabsf(share.command[i]);
    if (limit && sum >= NEAR_SUM * limit)
        memset(share.marks, MARK_CLIPPED, share.mirror->actuators);
}

void marks_add_clipped(struct frame_summary *summary, const struct system *system, bool has_earlier)
{
    for (int i = 0; i < system->layout.mirror_count; i++) {
        const struct layout_mirror *mirror = &system->layout.mirrors[i];
        size_t first = summary->size.slopes + mirror->first_actuator;
        struct share share = {system, mirror, summary->record->values + first,
                              summary->marks + mirror->first_actuator};
        mark_range(share, &summary->mirrors[i].min, &summary->mirrors[i].max);
        if (has_earlier)
            mark_steps(share, summary->earlier->values + first);
        mark_neighbours(share);
        mark_sum(share);
    }
}

void marks_add_disabled(struct frame_summary *summary, const json_t *status)
{
    size_t i;
    const json_t *actuator;
    json_array_foreach (json_object_get(status, "disabled"), i, actuator)
        if ((size_t)json_integer_value(actuator) < summary->size.actuators)
            summary->marks[json_integer_value(actuator)] = MARK_DISABLED;
}
