#include "mirror/guard_coupled.h"

#include "mirror/guard_rounding.h"

#include <math.h>

/* These two bound the time that a command can take. */
#define MOST_SWEEPS 12
#define HALVINGS 10

/* Masters give up this much more of their move than their slave needs, to outweigh rounding. */
#define SLAVE_MARGIN (1.0 / 256)

/* Above what the order of adding MAX_ACTUATORS doubles can change. */
#define SUM_MARGIN 1e-11

#define LANES 16

/* Sets the slave whose rows begin at `row`. Returns the next slave's first row. */
static int follow_masters(const struct guard_limits *limits, int row, float *shape)
{
    const struct slave_row *rows = limits->slave_rows;
    int slave = rows[row].slave;
    double value = limits->origin[slave];
    for (; row < limits->slave_row_count && rows[row].slave == slave; row++) {
        int master = rows[row].master;
        value += rows[row].weight * ((double)shape[master] - limits->origin[master]);
    }
    shape[slave] = (float)value;
    return row;
}

void coupled_follow(const struct guard_limits *limits, float *shape)
{
    for (int row = 0; row < limits->slave_row_count;)
        row = follow_masters(limits, row, shape);
}

/* In lanes, since the compiler may not reorder a sum by itself. */
VECTORISED static double add_magnitudes(const float *shape, int count)
{
    double lanes[LANES] = {0}, sum = 0;
    int done = 0;
    for (; done + LANES <= count; done += LANES)
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] += fabsf(shape[done + lane]);
    for (; done < count; done++)
        sum += fabsf(shape[done]);
    for (int lane = 0; lane < LANES; lane++)
        sum += lanes[lane];
    return sum;
}

double coupled_sum(const float *shape, int actuators)
{
    return add_magnitudes(shape, actuators);
}

/* Only round numbers, which add up without error, meet the limit itself. */
bool coupled_sum_allowed(const struct guard_limits *limits, const float *shape, int actuators)
{
    if (limits->max_sum == 0)
        return true;
    double sum = coupled_sum(shape, actuators);
    return sum <= limits->max_sum * (1 - SUM_MARGIN) || sum == limits->max_sum;
}

VECTORISED static bool all_between(const float *values, const float *low, const float *high,
                                   int count)
{
    int inside = 1;
    for (int i = 0; i < count; i++)
        inside &= (values[i] >= low[i]) & (values[i] <= high[i]);
    return inside;
}

VECTORISED static bool all_close(const float *first, const float *second, double most, int count)
{
    int apart = 0;
    for (int i = 0; i < count; i++)
        apart |= fabs((double)first[i] - second[i]) > most ? 1 : 0;
    return !apart;
}

static bool run_allowed(const struct guard_limits *limits, struct neighbour_run run,
                        const float *shape)
{
    return all_close(shape + run.first, shape + run.second, limits->max_difference, run.count);
}

bool coupled_allows(const struct move *move, const float *command)
{
    const struct guard_limits *limits = move->limits;
    if (!all_between(command, move->low, move->high, move->actuators) ||
        !coupled_sum_allowed(limits, command, move->actuators))
        return false;
    for (int i = 0; limits->max_difference > 0 && i < limits->run_count; i++)
        if (!run_allowed(limits, limits->runs[i], command))
            return false;
    return true;
}

/* Rounds towards zero, so that rounding never adds to the sum. */
VECTORISED static void interpolate(const struct move *move, const float *goal, double part,
                                   float *shape)
{
    const float *last = move->last, *low = move->low, *high = move->high;
    for (int i = 0, count = move->actuators; i < count; i++) {
        double exact = last[i] + part * ((double)goal[i] - last[i]);
        float value = copysignf(float_below(fabs(exact)), (float)exact);
        float least = low[i], most = high[i], raised = GREATER(value, least);
        shape[i] = LESSER(raised, most);
    }
}

void coupled_shorten(const struct move *move, float *goal)
{
    double part = 1;
    for (int i = 0; i < move->actuators; i++) {
        double last = move->last[i], way = fabs(goal[i] - last);
        double room = goal[i] > last ? move->high[i] - last : last - move->low[i];
        if (part * way > room)
            part = room / way;
    }
    interpolate(move, goal, part, goal);
}

static int first_row_of(const struct guard_limits *limits, int slave)
{
    int first = 0;
    for (int beyond = limits->slave_row_count; first < beyond;) {
        int middle = (first + beyond) / 2;
        if (limits->slave_rows[middle].slave < slave)
            first = middle + 1;
        else
            beyond = middle;
    }
    return first;
}

/* A slave moves only through its masters. */
static void pull_masters(const struct move *move, float *shape, int slave, float value)
{
    const struct guard_limits *limits = move->limits;
    const float *last = move->last;
    double part = ((double)value - last[slave]) / ((double)shape[slave] - last[slave]);
    part = GREATER(part - SLAVE_MARGIN, 0);
    int first = first_row_of(limits, slave);
    for (int row = first; row < limits->slave_row_count && limits->slave_rows[row].slave == slave;
         row++) {
        int master = limits->slave_rows[row].master;
        shape[master] = (float)(last[master] + part * ((double)shape[master] - last[master]));
    }
    follow_masters(limits, first, shape);
}

/* Takes an actuator back towards its last command, as near to `value` as that way leads. */
static void pull_back(const struct move *move, float *shape, int actuator, float value)
{
    float now = shape[actuator], last = move->last[actuator];
    value = GREATER(value, LESSER(now, last));
    value = LESSER(value, GREATER(now, last));
    if (move->limits->kinds[actuator] != ACTUATOR_SLAVE)
        shape[actuator] = value;
    else if (value != now)
        pull_masters(move, shape, actuator, value);
}

/* Each of the two gives way in proportion to how far it moved from the other. */
static void ease_pair(const struct move *move, float *shape, int one, int other)
{
    int upper = shape[one] > shape[other] ? one : other, lower = one + other - upper;
    double most = move->limits->max_difference;
    double excess = (double)shape[upper] - shape[lower] - most;
    if (!(excess > 0))
        return;
    double rise = GREATER((double)shape[upper] - move->last[upper], 0);
    double fall = GREATER((double)move->last[lower] - shape[lower], 0);
    if (fall > 0)
        pull_back(move, shape, lower, float_above(shape[lower] + excess * fall / (rise + fall)));
    pull_back(move, shape, upper, float_below(shape[lower] + most));
}

/* These two return whether there was anything to ease. */

static bool ease_neighbours(const struct move *move, float *shape, bool backwards)
{
    const struct guard_limits *limits = move->limits;
    bool eased = false;
    for (int i = 0; limits->max_difference > 0 && i < limits->run_count; i++) {
        struct neighbour_run run = limits->runs[backwards ? limits->run_count - 1 - i : i];
        if (run_allowed(limits, run, shape))
            continue;
        eased = true;
        for (int n = 0; n < run.count; n++) {
            int along = backwards ? run.count - 1 - n : n;
            ease_pair(move, shape, run.first + along, run.second + along);
        }
    }
    return eased;
}

static bool ease_slaves(const struct move *move, float *shape)
{
    bool eased = false;
    for (int row = 0; row < move->limits->slave_row_count;) {
        int slave = move->limits->slave_rows[row].slave;
        row = follow_masters(move->limits, row, shape);
        float value = shape[slave], low = move->low[slave], high = move->high[slave];
        if (value >= low && value <= high)
            continue;
        eased = true;
        pull_back(move, shape, slave, value < low ? low : high);
    }
    return eased;
}

/* Holds back only the actuators that break a limit, so that one tight spot does not stop the whole
 * mirror. Returns whether the result is allowed. */
static bool ease(const struct move *move, float *shape)
{
    bool eased = true;
    for (int sweep = 0; eased && sweep < MOST_SWEEPS; sweep++) {
        eased = ease_slaves(move, shape);
        eased |= ease_neighbours(move, shape, sweep % 2);
    }
    coupled_follow(move->limits, shape);
    return coupled_allows(move, shape);
}

static bool try_part(const struct move *move, const float *goal, double part, float *command)
{
    interpolate(move, goal, part, command);
    coupled_follow(move->limits, command);
    return coupled_sum_allowed(move->limits, command, move->actuators) && ease(move, command);
}

void coupled_approach(const struct move *move, float *goal, float *command)
{
    size_t bytes = move->actuators * sizeof(float);
    if (ease(move, goal)) {
        memcpy(command, goal, bytes);
        return;
    }
    double part = 0;
    for (int halving = 1; halving <= HALVINGS; halving++) {
        double further = part + 1.0 / (1 << halving);
        if (try_part(move, goal, further, command))
            part = further;
    }
    if (part == 0 || !try_part(move, goal, part, command))
        memcpy(command, move->last, bytes);
}
