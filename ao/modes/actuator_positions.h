/* Where one mirror's actuators lie: from its map, or from where the sensor saw them. A place is
 * from the mirror's middle, and at most 1 from it, unless it is unknown. */
#pragma once

#include "ao/modes/place.h"
#include "base/core/array.h"
#include "base/layout/system_layout.h"

#define MIN_PLACED 7           /* fewer actuators make no picture */
#define NEIGHBOUR_PITCHES 1.25 /* between an edge and a diagonal */

int actuator_positions_count_known(const struct place *places, int actuators);

/* That of the extremes, which a missing actuator seldom moves. */
struct place actuator_positions_middle(const struct place *places, int actuators);

/* The first of the nearest, or -1 if none is known. */
int actuator_positions_nearest(const struct place *places, int actuators, struct place to);

/* Moves and scales any places onto the unit disc. */
void actuator_positions_normalise(struct place *places, int actuators);

/* `cells` has each actuator's cell of a map, counted row by row. */
void actuator_positions_from_cells(struct place *places, int actuators, const int *cells,
                                   int columns);

/* The x and y slopes that a (slopes, actuators) matrix has for an actuator, at a sensor's point. */
static inline struct place actuator_response_at(const struct array *interaction, int actuator,
                                                const struct layout_sensor *sensor, int point)
{
    const float *column = interaction->values + actuator;
    return (struct place){layout_slope_along(sensor, column, interaction->shape[1], point, 0),
                          layout_slope_along(sensor, column, interaction->shape[1], point, 1)};
}

/* From the columns of a (slopes, actuators) matrix, beginning at `first_actuator`. An actuator that
 * is dead or out of sight stays unknown. All do if they bend the whole pupil rather than a part of
 * it, as a tip-tilt mirror's do. */
bool actuator_positions_from_response(struct place *places, int actuators,
                                      const struct array *interaction, int first_actuator,
                                      const struct layout_sensor *sensor, struct error *error);

/* The same in the sensor's pixels, however few are known. */
bool actuator_positions_in_pixels(struct place *places, int actuators,
                                  const struct array *interaction, int first_actuator,
                                  const struct layout_sensor *sensor, struct error *error);

/* The usual distance to the nearest neighbour, or NaN with under two places. */
bool actuator_positions_pitch(const struct place *places, int actuators, double *pitch,
                              struct error *error);
