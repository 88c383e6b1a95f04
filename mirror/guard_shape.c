/* Checks a flat or a park shape against every limit, and says where it fails. */
#include "mirror/guard_coupled.h"

#include <math.h>
#include <stdlib.h>

/* Of the mirror's range: what a shape written with six digits may be out by. */
#define SLAVE_TOLERANCE 1e-5

void guard_conform(const struct guard_limits *limits, const float *shape, float *command,
                   int actuators)
{
    for (int i = 0; i < actuators; i++) {
        struct guard_range range = guard_range(limits, i);
        command[i] = fminf(fmaxf(shape ? shape[i] : 0, range.low), range.high);
    }
    coupled_follow(limits, command);
}

/* Ranges are rounded inwards, and a shape written as the limit itself must pass. */
static bool check_ranges(const struct guard_limits *limits, const float *shape, int actuators,
                         struct error *error)
{
    for (int i = 0; i < actuators; i++) {
        struct guard_range range = guard_range(limits, i);
        if (limits->kinds[i] == ACTUATOR_DISABLED)
            range = (struct guard_range){(float)limits->min, (float)limits->max};
        float value = shape ? shape[i] : 0;
        if (!(value >= nextafterf(range.low, -INFINITY) &&
              value <= nextafterf(range.high, INFINITY)))
            return error_input(error,
                               "actuator %d (counting from 0) is %g, outside the mirror's limits "
                               "of %g to %g",
                               i, value, range.low, range.high);
    }
    return true;
}

static bool check_slaves(const struct guard_limits *limits, const float *command,
                         struct error *error)
{
    for (int row = 0; row < limits->slave_row_count; row++) {
        int slave = limits->slave_rows[row].slave;
        struct guard_range range = guard_range(limits, slave);
        if (!(command[slave] >= range.low && command[slave] <= range.high))
            return error_input(error,
                               "slave %d (counting from 0) would follow its masters to %.9g, "
                               "outside its limits of %.9g to %.9g",
                               slave, command[slave], range.low, range.high);
    }
    return true;
}

static bool check_neighbours(const struct guard_limits *limits, const float *command,
                             struct error *error)
{
    for (int i = 0; limits->max_difference > 0 && i < limits->run_count; i++) {
        struct neighbour_run run = limits->runs[i];
        for (int n = 0; n < run.count; n++) {
            double difference = fabs((double)command[run.first + n] - command[run.second + n]);
            if (difference > limits->max_difference)
                return error_input(error,
                                   "the neighbours %d and %d (counting from 0) differ by %.9g, "
                                   "more than mirror.max_difference (%g)",
                                   run.first + n, run.second + n, difference,
                                   limits->max_difference);
        }
    }
    return true;
}

static bool check_shape(const struct guard_limits *limits, const float *shape, int actuators,
                        struct error *error)
{
    float command[MAX_ACTUATORS];
    guard_conform(limits, shape, command, actuators);
    if (!check_ranges(limits, shape, actuators, error) || !check_slaves(limits, command, error) ||
        !check_neighbours(limits, command, error))
        return false;
    return coupled_sum_allowed(limits, command, actuators) ||
           error_input(error, "the absolute commands add up to %.9g, more than mirror.max_sum (%g)",
                       coupled_sum(command, actuators), limits->max_sum);
}

static bool check_park(const struct guard_limits *limits, const float *park, int actuators,
                       struct error *error)
{
    float command[MAX_ACTUATORS];
    guard_conform(limits, park, command, actuators);
    for (int i = 0; park && i < actuators; i++)
        if (limits->kinds[i] == ACTUATOR_SLAVE &&
            fabsf(park[i] - command[i]) > SLAVE_TOLERANCE * (limits->max - limits->min))
            return error_input(error,
                               "slave %d (counting from 0) is %g, but its masters put it at %.7g; "
                               "give it that value",
                               i, park[i], command[i]);
    return check_shape(limits, park, actuators, error);
}

static bool check_each(bool (*check)(const struct guard_limits *, const float *, int,
                                     struct error *),
                       const struct guard_limits *limits, const float *shape, int actuators,
                       struct error *error)
{
    if (limits->part_count == 0)
        return check(limits, shape, actuators, error);
    struct guard_limits *own = malloc(sizeof *own);
    bool fits = own || error_no_memory(error);
    for (int i = 0; fits && i < limits->part_count; i++) {
        const struct guard_part *part = &limits->parts[i];
        guard_split(limits, i, own);
        fits = check(own, shape ? shape + part->span.first : NULL, part->span.actuators, error) ||
               error_prefix(error, "[%s]: ", part->name);
    }
    free(own);
    return fits;
}

bool guard_check_shape(const struct guard_limits *limits, const float *shape, int actuators,
                       struct error *error)
{
    return check_each(check_shape, limits, shape, actuators, error);
}

bool guard_check_park(const struct guard_limits *limits, const float *park, int actuators,
                      struct error *error)
{
    return check_each(check_park, limits, park, actuators, error);
}
