/* From an actuator map to runs of neighbours. */
#include "mirror/guard_limits.h"

#include <math.h>
#include <stdlib.h>

#define NONE (-1)
#define KINDS_OF_MAP                                                                               \
    "a map is a mask of 0 and 1, numbers from 1 with 0 for none, or numbers from 0 with -1 for "   \
    "none"

struct layout {
    int rows, columns, actuators;
    int *occupants; /* the actuator in each cell, or NONE */
    int *cells;     /* of each actuator */
};

enum numbering { MASK, FROM_0, FROM_1 };

static bool find_numbering(const float *map, int cells, int actuators, enum numbering *numbering,
                           struct error *error)
{
    float least = INFINITY, most = -INFINITY;
    int positive = 0;
    for (int cell = 0; cell < cells; cell++) {
        if (!(map[cell] >= NONE) || map[cell] != floorf(map[cell]))
            return error_input(error, "it holds %g; " KINDS_OF_MAP, map[cell]);
        least = fminf(least, map[cell]);
        most = fmaxf(most, map[cell]);
        positive += map[cell] > 0;
    }
    bool zero_is_none = least >= 0 && cells != positive + 1; /* a single 0 may be an actuator */
    if (least >= 0 && most <= 1 && positive == actuators)
        *numbering = MASK;
    else if (least >= 0 && most == (float)actuators)
        *numbering = FROM_1;
    else if (!zero_is_none && most == (float)actuators - 1)
        *numbering = FROM_0;
    else if (least >= 0 && most <= 1)
        return error_input(error, "the mask has %d actuators, but the mirror has %d", positive,
                           actuators);
    else
        return error_input(
            error, "its numbers run from %g to %g, which does not suit %d actuators; " KINDS_OF_MAP,
            least, most, actuators);
    return true;
}

static bool place_actuators(struct layout *layout, const float *map, struct error *error)
{
    int cells = layout->rows * layout->columns, counted = 0;
    enum numbering numbering;
    if (!find_numbering(map, cells, layout->actuators, &numbering, error))
        return false;
    for (int i = 0; i < layout->actuators; i++)
        layout->cells[i] = NONE;
    int base = numbering == FROM_0 ? 0 : 1;
    for (int cell = 0; cell < cells; cell++) {
        int actuator = numbering == MASK && map[cell] > 0 ? counted++ : (int)map[cell] - base;
        layout->occupants[cell] = actuator;
        if (actuator != NONE && layout->cells[actuator] != NONE)
            return error_input(error, "it holds %d twice; " KINDS_OF_MAP, actuator + base);
        if (actuator != NONE)
            layout->cells[actuator] = cell;
    }
    for (int i = 0; i < layout->actuators; i++)
        if (layout->cells[i] == NONE)
            return error_input(error, "it lacks %d; every actuator needs a place", i + base);
    return true;
}

static int neighbour_of(const struct layout *layout, int actuator, int down, int right)
{
    int row = layout->cells[actuator] / layout->columns + down;
    int column = layout->cells[actuator] % layout->columns + right;
    bool inside = row >= 0 && row < layout->rows && column >= 0 && column < layout->columns;
    return inside ? layout->occupants[row * layout->columns + column] : NONE;
}

/* Mirrors are numbered along lines, so one direction at a time gives long runs. */
static void add_runs(struct guard_limits *limits, const struct layout *layout, int down, int right)
{
    struct neighbour_run *run = NULL;
    for (int actuator = 0; actuator < layout->actuators; actuator++) {
        int neighbour = neighbour_of(layout, actuator, down, right);
        if (neighbour < actuator)
            continue;
        if (!run || actuator != run->first + run->count || neighbour != run->second + run->count) {
            run = &limits->runs[limits->run_count++];
            *run = (struct neighbour_run){actuator, neighbour, 0};
        }
        run->count++;
    }
}

bool guard_set_map(struct guard_limits *limits, const float *map, int rows, int columns,
                   int actuators, struct error *error)
{
    int *room = calloc((size_t)rows * columns + actuators, sizeof *room);
    if (!room)
        return error_no_memory(error);
    struct layout layout = {rows, columns, actuators, room + actuators, room};
    bool placed = place_actuators(&layout, map, error);
    limits->run_count = 0;
    for (int way = -1; placed && way <= 1; way += 2) {
        add_runs(limits, &layout, 0, way);
        add_runs(limits, &layout, way, 0);
    }
    free(room);
    return placed;
}
