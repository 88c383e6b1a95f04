#include "base/layout/actuator_map.h"

#include "base/core/common.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

enum numbering { MASK, FROM_0, FROM_1 };

static bool find_numbering(const float *map, int cells, int actuators, enum numbering *numbering,
                           struct error *error)
{
    float least = INFINITY, most = -INFINITY;
    int positive = 0, zeros = 0;
    for (int cell = 0; cell < cells; cell++) {
        if (!isfinite(map[cell]) || map[cell] != floorf(map[cell]))
            return error_input(error, "it holds %g; " KINDS_OF_MAP, map[cell]);
        least = fminf(least, map[cell]);
        most = fmaxf(most, map[cell]);
        positive += map[cell] > 0;
        zeros += map[cell] == 0;
    }
    /* A single 0 may be an actuator; with none, the first may be dead. */
    bool fills = cells - zeros == actuators; /* if 0 is for none, and all else for an actuator */
    bool may_have_0 = zeros == 1 || (zeros == 0 && !fills && least < 0);
    bool fits_from_0 =
        most == (float)actuators - 1 || (most < (float)actuators && least < MAP_NONE);
    if (most <= 1 && fills && positive > (zeros == 1 && least < 0))
        *numbering = MASK;
    else if (may_have_0 && fits_from_0)
        *numbering = FROM_0;
    else if (most == (float)actuators || (most < (float)actuators && least < 0 && fills))
        *numbering = FROM_1;
    else if (least >= 0 && most <= 1)
        return error_input(error, "the mask has %d actuators, but the mirror has %d", positive,
                           actuators);
    else
        return error_input(
            error, "its numbers run from %g to %g, which does not suit %d actuators; " KINDS_OF_MAP,
            least, most, actuators);
    return true;
}

static int steps_between(const struct actuator_map *layout, int cell, int actuator)
{
    bool placed = actuator >= 0 && actuator < layout->actuators &&
                  layout->occupants[layout->cells[actuator]] == actuator;
    int other = placed ? layout->cells[actuator] : 0, columns = layout->columns;
    return placed ? abs(cell / columns - other / columns) + abs(cell % columns - other % columns)
                  : INT_MAX;
}

/* The dead have the marked cells in any order. Each takes that nearest to the numbers beside it. */
static void settle_dead(const struct actuator_map *layout)
{
    for (int dead = 0; dead < layout->actuators; dead++) {
        int *own = &layout->cells[dead], fewest = INT_MAX;
        for (int other = dead; layout->occupants[*own] == MAP_NONE && other < layout->actuators;
             other++) {
            int cell = layout->cells[other];
            if (layout->occupants[cell] != MAP_NONE)
                continue;
            int steps = LESSER(steps_between(layout, cell, dead - 1),
                               steps_between(layout, cell, dead + 1));
            if (steps < fewest) {
                fewest = steps;
                layout->cells[other] = *own;
                *own = cell;
            }
        }
        layout->occupants[*own] = dead;
    }
}

/* There must be a mark for each number that is lacking. */
static bool place_dead(const struct actuator_map *layout, const float *map, int base,
                       struct error *error)
{
    int cells = layout->rows * layout->columns, marks = 0, lacking = 0, first = 0;
    for (int cell = 0; cell < cells; cell++)
        marks += actuator_map_marks_dead(map[cell], base);
    for (int i = layout->actuators - 1; i >= 0; i--)
        if (layout->cells[i] == MAP_NONE) {
            lacking++;
            first = i;
        }
    if (lacking > 0 && lacking != marks)
        return error_input(error,
                           "it lacks %d; every actuator needs a place, which for a dead one "
                           "is marked by a number below that for none",
                           first + base);
    for (int cell = 0, i = 0; cell < cells; cell++) {
        if (lacking == 0 && map[cell] < MAP_NONE)
            return error_input(error, "it holds %g, but no actuator is lacking; " KINDS_OF_MAP,
                               map[cell]);
        if (lacking == 0 || !actuator_map_marks_dead(map[cell], base))
            continue;
        while (layout->cells[i] != MAP_NONE)
            i++;
        layout->cells[i] = cell;
    }
    settle_dead(layout);
    return true;
}

bool actuator_map_place(const struct actuator_map *layout, const float *map, struct error *error)
{
    int cells = layout->rows * layout->columns, counted = 0;
    enum numbering numbering;
    if (!find_numbering(map, cells, layout->actuators, &numbering, error))
        return false;
    for (int i = 0; i < layout->actuators; i++)
        layout->cells[i] = MAP_NONE;
    int base = numbering == FROM_0 ? 0 : 1;
    for (int cell = 0; cell < cells; cell++) {
        int actuator = numbering == MASK && map[cell] != 0 ? counted++
                       : map[cell] < (float)base           ? MAP_NONE
                                                           : (int)map[cell] - base;
        layout->occupants[cell] = actuator;
        if (actuator != MAP_NONE && layout->cells[actuator] != MAP_NONE)
            return error_input(error, "it holds %d twice; " KINDS_OF_MAP, actuator + base);
        if (actuator != MAP_NONE)
            layout->cells[actuator] = cell;
    }
    return numbering == MASK || place_dead(layout, map, base, error);
}
