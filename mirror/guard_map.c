/* From an actuator map to runs of neighbours. */
#include "mirror/guard_limits.h"

#include "base/layout/actuator_map.h"

#include <stdlib.h>

static int neighbour_of(const struct actuator_map *layout, int actuator, int down, int right)
{
    int row = layout->cells[actuator] / layout->columns + down;
    int column = layout->cells[actuator] % layout->columns + right;
    bool inside = row >= 0 && row < layout->rows && column >= 0 && column < layout->columns;
    return inside ? layout->occupants[row * layout->columns + column] : MAP_NONE;
}

/* Mirrors are numbered along lines, so one direction at a time gives long runs. */
static void add_runs(struct guard_limits *limits, const struct actuator_map *layout, int down,
                     int right)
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
    struct actuator_map layout = {rows, columns, actuators, room + actuators, room};
    bool placed = actuator_map_place(&layout, map, error);
    limits->run_count = 0;
    for (int way = -1; placed && way <= 1; way += 2) {
        add_runs(limits, &layout, 0, way);
        add_runs(limits, &layout, way, 0);
    }
    free(room);
    return placed;
}
