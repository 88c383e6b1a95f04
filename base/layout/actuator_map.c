#include "base/layout/actuator_map.h"

#include <math.h>

#define KINDS_OF_MAP                                                                               \
    "a map is a mask of 0 and 1, numbers from 1 with 0 for none, or numbers from 0 with -1 for "   \
    "none"

enum numbering { MASK, FROM_0, FROM_1 };

static bool find_numbering(const float *map, int cells, int actuators, enum numbering *numbering,
                           struct error *error)
{
    float least = INFINITY, most = -INFINITY;
    int positive = 0;
    for (int cell = 0; cell < cells; cell++) {
        if (!(map[cell] >= MAP_NONE) || map[cell] != floorf(map[cell]))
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
        int actuator = numbering == MASK && map[cell] > 0 ? counted++ : (int)map[cell] - base;
        layout->occupants[cell] = actuator;
        if (actuator != MAP_NONE && layout->cells[actuator] != MAP_NONE)
            return error_input(error, "it holds %d twice; " KINDS_OF_MAP, actuator + base);
        if (actuator != MAP_NONE)
            layout->cells[actuator] = cell;
    }
    for (int i = 0; i < layout->actuators; i++)
        if (layout->cells[i] == MAP_NONE)
            return error_input(error, "it lacks %d; every actuator needs a place", i + base);
    return true;
}
