#include "tests/support/guard_rig.h"

static void check_ranges(const struct guard_rig *rig, const float *values)
{
    double sum = 0;
    for (int i = 0; i < rig->actuators; i++) {
        double value = values[i];
        require(value >= rig->min && value <= rig->max && value >= rig->low[i] &&
                    value <= rig->high[i],
                "actuator %d is out of range at %.9g", i, value);
        require(!rig->disabled[i] || value == rig->flat[i], "disabled actuator %d moved", i);
        for (int held = 0; held < rig->shape_count; held++)
            require(fabs(value - rig->shapes[held][i]) <= rig->max_step,
                    "actuator %d stepped from %.9g to %.9g", i, rig->shapes[held][i], value);
        sum += fabs(value);
    }
    require(sum <= rig->max_sum, "the sum is %.17g", sum);
}

static void check_pair(const struct guard_rig *rig, const float *values, int cell, int other)
{
    double a = values[rig->places[cell]], b = values[rig->places[other]];
    require(fabs(a - b) <= rig->max_difference, "neighbours are %.9g and %.9g", a, b);
}

static void check_slaves(const struct guard_rig *rig, const float *values)
{
    double departures[RIG_ACTUATORS] = {0};
    for (int row = 0; row < rig->slave_rows; row++) {
        int master = (int)rig->slaves[row][1];
        departures[(int)rig->slaves[row][0]] +=
            rig->slaves[row][2] * ((double)values[master] - rig->flat[master]);
    }
    for (int i = 0; i < rig->actuators; i++)
        if (guard_rig_is_slave(rig, i))
            assert_near(values[i], rig->flat[i] + departures[i], 1e-7);
}

static int check_command(void *device, const struct aortc_command *command)
{
    struct guard_rig *rig = device;
    size_t bytes = rig->actuators * sizeof(float);
    assert_memory_equal(rig->journal.commands[rig->journal.newest], command->values, bytes);
    check_ranges(rig, command->values);
    check_slaves(rig, command->values);
    for (int cell = 0; cell < rig->actuators; cell++) {
        if (cell % rig->columns > 0)
            check_pair(rig, command->values, cell, cell - 1);
        if (cell >= rig->columns)
            check_pair(rig, command->values, cell, cell - rig->columns);
    }
    if (!rig->send_errno)
        rig->shape_count = 0;
    require(rig->shape_count < RIG_UNSURE, "too many failed sends");
    memcpy(rig->shapes[rig->shape_count++], command->values, bytes);
    return rig->send_errno;
}

struct guard_rig *guard_rig_create(int rows, int columns)
{
    struct guard_rig *rig = aligned_alloc(alignof(struct guard_rig), sizeof *rig);
    require(rig, "out of memory");
    *rig = (struct guard_rig){.rows = rows,
                              .columns = columns,
                              .actuators = rows * columns,
                              .min = -1,
                              .max = 1,
                              .max_step = INFINITY,
                              .max_difference = INFINITY,
                              .max_sum = INFINITY};
    for (int i = 0; i < rig->actuators; i++) {
        rig->places[i] = i;
        rig->low[i] = -2;
        rig->high[i] = 2;
    }
    return rig;
}

static void build_limits(struct guard_rig *rig)
{
    struct guard_limits *limits = &rig->limits;
    limits->min = rig->min;
    limits->max = rig->max;
    limits->max_step = rig->max_step;
    limits->max_difference = isfinite(rig->max_difference) ? rig->max_difference : 0;
    limits->max_sum = isfinite(rig->max_sum) ? rig->max_sum : 0;
    float low[RIG_ACTUATORS], high[RIG_ACTUATORS], map[RIG_ACTUATORS];
    for (int i = 0; i < rig->actuators; i++) {
        low[i] = (float)rig->low[i];
        high[i] = (float)rig->high[i];
        map[i] = (float)rig->places[i];
    }
    struct error error;
    int count = rig->actuators;
    assert_succeeds(!rig->has_ranges || guard_set_ranges(limits, low, high, count, &error), error);
    assert_succeeds(guard_set_map(limits, map, rig->rows, rig->columns, count, &error), error);
    for (int i = 0; i < count; i++)
        if (rig->disabled[i])
            guard_disable(limits, i, rig->flat[i], count);
    assert_succeeds(
        guard_set_slaves(limits, *rig->slaves, rig->slave_rows, rig->flat, count, &error), error);
}

static void create_guard(struct guard_rig *rig, const float *start)
{
    static const struct aortc_mirror_driver driver = {.send = check_command};
    struct error error;
    rig->guard = guard_create(&(struct mirror){&driver, rig}, rig->actuators, &rig->limits, start,
                              &rig->journal, &error);
    assert_succeeds(rig->guard, error);
}

void guard_rig_start(struct guard_rig *rig)
{
    build_limits(rig);
    create_guard(rig, rig->flat);
    memcpy(rig->shapes[0], rig->flat, sizeof rig->flat);
    rig->shape_count = 1;
}

void guard_rig_take_over(struct guard_rig *rig)
{
    float newest[RIG_ACTUATORS];
    memcpy(newest, rig->journal.commands[rig->journal.newest], sizeof newest);
    guard_destroy(rig->guard);
    create_guard(rig, newest);
    rig->send_errno = 0;
    guard_rig_send(rig, newest);
}

void guard_rig_destroy(struct guard_rig *rig)
{
    guard_destroy(rig->guard);
    free(rig);
}

void guard_rig_add_slave(struct guard_rig *rig, int slave, int master, float weight)
{
    memcpy(rig->slaves[rig->slave_rows++], (float[]){(float)slave, (float)master, weight},
           sizeof *rig->slaves);
}

bool guard_rig_is_slave(const struct guard_rig *rig, int actuator)
{
    for (int row = 0; row < rig->slave_rows; row++)
        if ((int)rig->slaves[row][0] == actuator)
            return true;
    return false;
}

struct guard_outcome guard_rig_send(struct guard_rig *rig, const float *shape)
{
    return guard_send(rig->guard, demand_of_shape(shape), 0);
}

int guard_rig_ramp(struct guard_rig *rig, const float *shape, int most)
{
    int commands = 0;
    for (; !guard_arrived(rig->guard, demand_of_shape(shape)); commands++) {
        require(commands < most, "the ramp goes on after %d commands", most);
        guard_rig_send(rig, shape);
    }
    return commands;
}
