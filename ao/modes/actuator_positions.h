/* Where one mirror's actuators lie: from its map, or from where the sensor saw them. */
#pragma once

#include "base/core/array.h"
#include "base/layout/system_layout.h"

#include <math.h>

/* x goes along the rows of a map or a frame, and y down its columns. An actuator's is from the
 * mirror's middle, and at most 1 from it; NaN where it is not known. */
struct place {
    double x, y;
};

#define PLACE_UNKNOWN ((struct place){NAN, NAN})
#define MIN_PLACED 7 /* fewer actuators make no picture */

static inline bool place_known(struct place place)
{
    return !isnan(place.x);
}

static inline double place_distance_squared(struct place a, struct place b)
{
    return (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y);
}

static inline double place_distance(struct place a, struct place b)
{
    return sqrt(place_distance_squared(a, b));
}

int actuator_positions_count_known(const struct place *places, int actuators);

/* That of the extremes, which a missing actuator seldom moves. */
struct place actuator_positions_middle(const struct place *places, int actuators);

/* `cells` has each actuator's cell of a map, counted row by row. */
void actuator_positions_from_cells(struct place *places, int actuators, const int *cells,
                                   int columns);

/* From the columns of a (slopes, actuators) matrix, beginning at `first_actuator`. An actuator that
 * is dead or out of sight stays unknown. All do if they bend the whole pupil rather than a part of
 * it, as a tip-tilt mirror's do. */
bool actuator_positions_from_response(struct place *places, int actuators,
                                      const struct array *interaction, int first_actuator,
                                      const struct layout_sensor *sensor, struct error *error);

/* The same in the sensor's pixels, however few are known. A box's middle is at x + width / 2. */
bool actuator_positions_in_pixels(struct place *places, int actuators,
                                  const struct array *interaction, int first_actuator,
                                  const struct layout_sensor *sensor, struct error *error);

/* The usual distance to the nearest neighbour, or NaN with under two places. */
bool actuator_positions_pitch(const struct place *places, int actuators, double *pitch,
                              struct error *error);
