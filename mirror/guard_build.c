/* Builds the limits, and refuses those that no mirror could work within. */
#include "mirror/guard_limits.h"

#include "mirror/guard_rounding.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

bool guard_check_limits(const struct guard_limits *limits, struct error *error)
{
    if (!(fabs(limits->min) <= FLT_MAX && fabs(limits->max) <= FLT_MAX))
        return error_input(error, "min and max must be finite");
    if (!(float_above(limits->min) < float_below(limits->max)))
        return error_input(error, "min (%g) must be below max (%g)", limits->min, limits->max);
    double finest = GREATER(fabs(limits->min), fabs(limits->max)) * FLT_EPSILON;
    if (!(limits->max_step >= finest))
        return error_input(error,
                           "max_step (%g) is too small to move a 32-bit command near the limits; "
                           "make it at least %.1g, or narrow min and max",
                           limits->max_step, 2 * finest);
    return true;
}

struct guard_range guard_range(const struct guard_limits *limits, int actuator)
{
    if (limits->has_ranges)
        return (struct guard_range){limits->low[actuator], limits->high[actuator]};
    return (struct guard_range){float_above(limits->min), float_below(limits->max)};
}

static void spell_out_ranges(struct guard_limits *limits, int actuators)
{
    for (int i = 0; !limits->has_ranges && i < actuators; i++) {
        limits->low[i] = float_above(limits->min);
        limits->high[i] = float_below(limits->max);
    }
    limits->has_ranges = true;
}

/* A file may hold 64 bits that were rounded outwards on reading; one float inwards undoes that. */
static float inside(float limit, float direction)
{
    return limit == 0 ? 0 : nextafterf(limit, direction);
}

bool guard_set_ranges(struct guard_limits *limits, const float *low, const float *high,
                      int actuators, struct error *error)
{
    spell_out_ranges(limits, actuators);
    for (int i = 0; i < actuators; i++) {
        if (low)
            limits->low[i] = fmaxf(limits->low[i], inside(low[i], INFINITY));
        if (high)
            limits->high[i] = fminf(limits->high[i], inside(high[i], -INFINITY));
        if (!(limits->low[i] < limits->high[i]))
            return error_input(error,
                               "actuator %d (counting from 0) is left no room between %g and %g; "
                               "to hold it still, list it in mirror.disabled",
                               i, limits->low[i], limits->high[i]);
    }
    return true;
}

void guard_disable(struct guard_limits *limits, int actuator, float value, int actuators)
{
    spell_out_ranges(limits, actuators);
    float held = fminf(fmaxf(value, limits->low[actuator]), limits->high[actuator]);
    limits->low[actuator] = limits->high[actuator] = held;
    limits->kinds[actuator] = ACTUATOR_DISABLED;
}

static bool add_slave_row(struct guard_limits *limits, const float row[3], int actuators,
                          struct error *error)
{
    for (int column = 0; column < 2; column++)
        if (!(row[column] >= 0 && row[column] < (float)actuators) ||
            row[column] != floorf(row[column]))
            return error_input(error,
                               "%g is not an actuator from 0 to %d; the columns are slave, master, "
                               "weight",
                               row[column], actuators - 1);
    struct slave_row added = {(uint16_t)row[0], (uint16_t)row[1], row[2]};
    if (limits->kinds[added.slave] == ACTUATOR_DISABLED)
        return error_input(error, "actuator %d is disabled, so it cannot be a slave", added.slave);
    limits->kinds[added.slave] = ACTUATOR_SLAVE;
    limits->slave_rows[limits->slave_row_count++] = added;
    return true;
}

static int compare_rows(const void *one, const void *other)
{
    const struct slave_row *a = one, *b = other;
    return a->slave != b->slave ? a->slave - b->slave : a->master - b->master;
}

static bool check_masters(const struct guard_limits *limits, struct error *error)
{
    for (int i = 0; i < limits->slave_row_count; i++) {
        const struct slave_row *row = &limits->slave_rows[i];
        if (limits->kinds[row->master] == ACTUATOR_SLAVE)
            return error_input(error,
                               "actuator %d is both a slave and a master; give slave %d masters "
                               "that are not slaves",
                               row->master, row->slave);
        if (i > 0 && compare_rows(row - 1, row) == 0)
            return error_input(error, "slave %d has master %d twice; keep one row", row->slave,
                               row->master);
    }
    return true;
}

bool guard_set_slaves(struct guard_limits *limits, const float *table, size_t rows,
                      const float *flat, int actuators, struct error *error)
{
    if (rows > MAX_SLAVE_ROWS)
        return error_input(error, "it has %zu rows; at most %d are possible", rows, MAX_SLAVE_ROWS);
    for (size_t row = 0; row < rows; row++)
        if (!add_slave_row(limits, table + 3 * row, actuators, error))
            return error_prefix(error, "row %zu (counting from 0): ", row);
    qsort(limits->slave_rows, rows, sizeof *limits->slave_rows, compare_rows);
    for (int i = 0; flat && i < actuators; i++)
        limits->origin[i] = flat[i];
    return check_masters(limits, error);
}
