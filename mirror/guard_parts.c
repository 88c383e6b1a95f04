/* The limits of several mirrors, kept in one structure. Each array holds theirs one after another,
 * and runs and slave rows go on counting actuators from the start of their own mirror. */
#include "mirror/guard_limits.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define COPY(to, from, count) memcpy(to, from, (count) * sizeof *(to))

int guard_part_count(const struct guard_limits *limits)
{
    return GREATER(limits->part_count, 1);
}

struct guard_span guard_span(const struct guard_limits *limits, int mirror, int actuators)
{
    return limits->part_count ? limits->parts[mirror].span : (struct guard_span){0, actuators};
}

static void add_part(struct guard_limits *joined, const struct guard_limits *own, const char *name,
                     struct guard_span span)
{
    joined->mounts |= own->mounts << joined->part_count;
    struct guard_part *part = &joined->parts[joined->part_count++];
    *part = (struct guard_part){.span = span,
                                .min = own->min,
                                .max = own->max,
                                .max_step = own->max_step,
                                .max_difference = own->max_difference,
                                .max_sum = own->max_sum,
                                .first_run = joined->run_count,
                                .run_count = own->run_count,
                                .first_slave_row = joined->slave_row_count,
                                .slave_row_count = own->slave_row_count};
    snprintf(part->name, sizeof part->name, "%s", name);
    joined->min = joined->part_count > 1 ? fmin(joined->min, own->min) : own->min;
    joined->max = joined->part_count > 1 ? fmax(joined->max, own->max) : own->max;
    joined->max_step = INFINITY;
    joined->has_ranges = true;
}

bool guard_join(struct guard_limits *joined, const struct guard_limits *own, const char *name,
                int actuators, struct error *error)
{
    const struct guard_part *last = &joined->parts[GREATER(joined->part_count, 1) - 1];
    int first = last->span.first + last->span.actuators;
    if (joined->part_count == MAX_MIRRORS || first + actuators > MAX_ACTUATORS ||
        joined->slave_row_count + own->slave_row_count > MAX_SLAVE_ROWS)
        return error_input(error,
                           "aortc takes at most %d mirrors, with %d actuators and %d rows of "
                           "slaves in all",
                           MAX_MIRRORS, MAX_ACTUATORS, MAX_SLAVE_ROWS);
    add_part(joined, own, name, (struct guard_span){first, actuators});
    for (int i = 0; i < actuators; i++) {
        struct guard_range range = guard_range(own, i);
        joined->low[first + i] = range.low;
        joined->high[first + i] = range.high;
    }
    COPY(joined->kinds + first, own->kinds, actuators);
    COPY(joined->origin + first, own->origin, actuators);
    COPY(joined->runs + joined->run_count, own->runs, own->run_count);
    COPY(joined->slave_rows + joined->slave_row_count, own->slave_rows, own->slave_row_count);
    joined->run_count += own->run_count;
    joined->slave_row_count += own->slave_row_count;
    return true;
}

void guard_split(const struct guard_limits *limits, int mirror, struct guard_limits *own)
{
    if (limits->part_count == 0) {
        *own = *limits;
        return;
    }
    const struct guard_part *part = &limits->parts[mirror];
    memset(own, 0, sizeof *own);
    own->min = part->min;
    own->max = part->max;
    own->max_step = part->max_step;
    own->max_difference = part->max_difference;
    own->max_sum = part->max_sum;
    own->has_ranges = true;
    own->mounts = guard_is_mount(limits, mirror);
    own->run_count = part->run_count;
    own->slave_row_count = part->slave_row_count;
    COPY(own->low, limits->low + part->span.first, part->span.actuators);
    COPY(own->high, limits->high + part->span.first, part->span.actuators);
    COPY(own->kinds, limits->kinds + part->span.first, part->span.actuators);
    COPY(own->origin, limits->origin + part->span.first, part->span.actuators);
    COPY(own->runs, limits->runs + part->first_run, part->run_count);
    COPY(own->slave_rows, limits->slave_rows + part->first_slave_row, part->slave_row_count);
}
