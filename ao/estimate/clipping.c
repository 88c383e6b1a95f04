#include "ao/estimate/clipping.h"

#include <math.h>
#include <string.h>

#define NEAR_LIMIT 1e-5 /* of the mirror's range, for the guard's rounding */
#define NEAR_SUM 0.99   /* the guard shortens a move in steps, and so stops short of max_sum */

/* The least that counts as reaching this limit on a distance. */
static double reach(double limit, double margin)
{
    return limit ? fmax(limit - margin, limit / 2) : INFINITY;
}

static void mark_pair(unsigned char *marks, const float *command, int one, int other,
                      double difference)
{
    if (other >= 0 && fabsf(command[one] - command[other]) >= difference)
        marks[one] = marks[other] = 1;
}

static void mark_neighbours(unsigned char *marks, const struct layout_mirror *mirror,
                            const float *command, double difference)
{
    for (int i = 0; mirror->occupants && i < mirror->actuators; i++) {
        int cell = mirror->cells[i];
        if (cell % mirror->columns + 1 < mirror->columns)
            mark_pair(marks, command, i, mirror->occupants[cell + 1], difference);
        if (cell / mirror->columns + 1 < mirror->rows)
            mark_pair(marks, command, i, mirror->occupants[cell + mirror->columns], difference);
    }
}

void clipping_mark(unsigned char *marks, const struct layout_mirror *mirror,
                   const struct clipping_limits *limits, const float *command, const float *before)
{
    const float *low = limits->actuator_min, *high = limits->actuator_max;
    double margin = NEAR_LIMIT * (mirror->max - mirror->min), sum = 0;
    double step = reach(limits->max_step, margin);
    for (int i = 0; i < mirror->actuators; i++) {
        if (command[i] <= fmax(mirror->min, low ? low[i] : NAN) + margin ||
            command[i] >= fmin(mirror->max, high ? high[i] : NAN) - margin ||
            (before && fabsf(command[i] - before[i]) >= step))
            marks[i] = 1;
        sum += fabsf(command[i]);
    }
    mark_neighbours(marks, mirror, command, reach(limits->max_difference, margin));
    if (limits->max_sum && sum >= NEAR_SUM * limits->max_sum) /* it holds back the whole mirror */
        memset(marks, 1, mirror->actuators);
}
