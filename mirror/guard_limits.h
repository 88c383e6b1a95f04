/* What a mirror may be sent. Limits are in command units, and hold exactly for the 32-bit command
 * as 64-bit arithmetic reads it. */
#pragma once

#include "base/common.h"
#include "base/error.h"

#include <stdint.h>

#define MAX_SLAVE_ROWS 16384

/* Actuators first + n and second + n are neighbours, for each n below count. */
struct neighbour_run {
    uint16_t first, second, count;
};

struct slave_row {
    uint16_t slave, master;
    float weight;
};

enum actuator_kind { ACTUATOR_FREE, ACTUATOR_DISABLED, ACTUATOR_SLAVE };

/* Every rule, at a fixed size (half a megabyte) and without a pointer: a plain copy, in shared
 * memory for example, is complete. Zeros after `max_step` mean no further rule. */
struct guard_limits {
    double min, max;
    double max_step;       /* for each command; INFINITY for no limit */
    double max_difference; /* between neighbours */
    double max_sum;        /* of absolute commands */

    bool has_ranges;
    float low[MAX_ACTUATORS], high[MAX_ACTUATORS]; /* within min and max; equal if disabled */
    uint8_t kinds[MAX_ACTUATORS];                  /* enum actuator_kind */

    int run_count;
    struct neighbour_run runs[2 * MAX_ACTUATORS];

    int slave_row_count;
    struct slave_row slave_rows[MAX_SLAVE_ROWS]; /* in the order of the slaves */
    float origin[MAX_ACTUATORS];                 /* slaves follow departures from this shape */
};

/* Whether a mirror can work within min, max and max_step. */
bool guard_check_limits(const struct guard_limits *limits, struct error *error);

/* Whether a shape (a flat, a park shape) is within every limit, once its disabled and slaved
 * actuators have the values that the guard gives them. Names the first actuator that is not. */
bool guard_check_shape(const struct guard_limits *limits, const float *shape, int actuators,
                       struct error *error);
