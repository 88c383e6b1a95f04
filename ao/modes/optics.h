/* The sensors and mirrors that an interaction matrix joins, and where their parts lie. */
#pragma once

#include "ao/modes/actuator_positions.h"

struct optics {
    const struct system_layout *layout;
    struct place *places; /* of every actuator, each on its own mirror */
};

/* With the places that the mirrors' maps give. The caller frees it, whether this failed or not. */
bool optics_begin(struct optics *optics, const struct system_layout *layout, struct error *error);
void optics_free(struct optics *optics);

/* Places the actuators of the mirrors that have no map, where the sensors allow it. */
bool optics_locate(const struct optics *optics, const struct array *interaction,
                   struct error *error);

/* Fails, and says how a mirror's places can be had. */
bool optics_lack_places(const char *mirror, struct error *error);
