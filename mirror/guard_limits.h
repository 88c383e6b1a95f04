/* What a mirror may be sent. Limits are in command units, and hold exactly for the 32-bit command
 * as 64-bit arithmetic reads it. */
#pragma once

#include "base/core/common.h"
#include "base/core/error.h"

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

/* A mirror's range of the joined command. */
struct guard_span {
    int first, actuators;
};

/* What is left of one mirror's limits once its arrays are joined with the others'. */
struct guard_part {
    char name[48];
    struct guard_span span;
    double min, max, max_step, max_difference, max_sum;
    int first_run, run_count, first_slave_row, slave_row_count;
};

/* Every rule, at a fixed size (half a megabyte) and without a pointer: a plain copy, in shared
 * memory for example, is complete. Zeros after `max_step` mean no further rule. */
struct guard_limits {
    double min, max;
    double max_step;       /* for each command; INFINITY for no limit */
    double max_difference; /* between neighbours */
    double max_sum;        /* of absolute commands */

    bool has_ranges;
    uint8_t mounts; /* a bit for each mirror that only guard_move_mount() moves */
    float low[MAX_ACTUATORS], high[MAX_ACTUATORS]; /* within min and max; equal if disabled */
    uint8_t kinds[MAX_ACTUATORS];                  /* enum actuator_kind */

    int run_count;
    struct neighbour_run runs[2 * MAX_ACTUATORS];

    int slave_row_count;
    struct slave_row slave_rows[MAX_SLAVE_ROWS]; /* in the order of the slaves */
    float origin[MAX_ACTUATORS];                 /* slaves follow departures from this shape */

    int part_count; /* 0 for one mirror's own limits */
    struct guard_part parts[MAX_MIRRORS];
};

/* Appends a mirror's own limits to joined ones, which start as zeros. Those are for making a guard,
 * for the two checks of a shape, and for `kinds` and guard_range(); rules cannot be added to them.
 */
bool guard_join(struct guard_limits *joined, const struct guard_limits *own, const char *name,
                int actuators, struct error *error);

/* These take either kind. */
static inline bool guard_is_mount(const struct guard_limits *limits, int mirror)
{
    return limits->mounts >> mirror & 1;
}

int guard_part_count(const struct guard_limits *limits);
struct guard_span guard_span(const struct guard_limits *limits, int mirror, int actuators);
void guard_split(const struct guard_limits *limits, int mirror, struct guard_limits *own);

/* Whether a mirror can work within min, max and max_step. */
bool guard_check_limits(const struct guard_limits *limits, struct error *error);

/* These add a rule each, in this order. Actuators count from 0. */

/* Tightens min and max for each actuator. Either array may be NULL. */
bool guard_set_ranges(struct guard_limits *limits, const float *low, const float *high,
                      int actuators, struct error *error);

/* Finds the neighbours in a mask, or in a map of the actuators' numbers. */
bool guard_set_map(struct guard_limits *limits, const float *map, int rows, int columns,
                   int actuators, struct error *error);

/* Holds an actuator at the value within its range that is nearest to `value`. */
void guard_disable(struct guard_limits *limits, int actuator, float value, int actuators);

/* `table` has rows of slave, master and weight. A NULL flat is zeros. */
bool guard_set_slaves(struct guard_limits *limits, const float *table, size_t rows,
                      const float *flat, int actuators, struct error *error);

/* The commands that an actuator may have, with min and max rounded inwards. */
struct guard_range {
    float low, high;
};

struct guard_range guard_range(const struct guard_limits *limits, int actuator);

/* The command that a shape within range becomes: with its disabled actuators held, and its slaves
 * following their masters. */
void guard_conform(const struct guard_limits *limits, const float *shape, float *command,
                   int actuators);

/* Whether a shape is in range, and that command within every limit. NULL is zeros. Names the first
 * actuator that is not. */
bool guard_check_shape(const struct guard_limits *limits, const float *shape, int actuators,
                       struct error *error);

/* The first command steps from a park shape, so its slaves must already follow their masters. */
bool guard_check_park(const struct guard_limits *limits, const float *park, int actuators,
                      struct error *error);
