#include "ao/modes/optics.h"

#include <stdlib.h>

bool optics_begin(struct optics *optics, const struct system_layout *layout, struct error *error)
{
    *optics = (struct optics){layout, calloc(layout->actuators + 1, sizeof *optics->places)};
    if (!optics->places)
        return error_no_memory(error);
    for (int i = 0; i < layout->actuators; i++)
        optics->places[i] = PLACE_UNKNOWN;
    for (const struct layout_mirror *mirror = layout->mirrors;
         mirror < layout->mirrors + layout->mirror_count; mirror++)
        if (mirror->occupants)
            actuator_positions_from_cells(optics->places + mirror->first_actuator,
                                          mirror->actuators, mirror->cells, mirror->columns);
    return true;
}

void optics_free(struct optics *optics)
{
    free(optics->places);
}

/* The sensor with the most points that has not been tried, or -1. */
static int finest_sensor(const struct optics *optics, bool tried[MAX_SENSORS])
{
    int best = -1;
    for (int i = 0, most = 0; i < optics->layout->sensor_count; i++)
        if (!tried[i] && layout_points(&optics->layout->sensors[i]) > most) {
            most = layout_points(&optics->layout->sensors[i]);
            best = i;
        }
    if (best >= 0)
        tried[best] = true;
    return best;
}

bool optics_locate(const struct optics *optics, const struct array *interaction,
                   struct error *error)
{
    for (int i = 0; i < optics->layout->mirror_count; i++) {
        const struct layout_mirror *mirror = &optics->layout->mirrors[i];
        struct place *places = optics->places + mirror->first_actuator;
        bool tried[MAX_SENSORS] = {false};
        for (int sensor; !actuator_positions_count_known(places, mirror->actuators) &&
                         (sensor = finest_sensor(optics, tried)) >= 0;)
            if (!actuator_positions_from_response(places, mirror->actuators, interaction,
                                                  mirror->first_actuator,
                                                  &optics->layout->sensors[sensor], error))
                return false;
    }
    return true;
}

bool optics_lack_places(const char *mirror, struct error *error)
{
    return error_input(error,
                       "the places of the actuators are not known, and no interaction matrix "
                       "shows them; set mirror%s%s.map (for a matrix made offline, give --map or "
                       "--boxes), or give shapes of your own as a file",
                       *mirror ? "." : "", mirror);
}
