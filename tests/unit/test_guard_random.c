/* Seeded mirrors with any mix of limits, under any demands. The rig's mirror checks each command.
 */
#include "base/core/random.h"
#include "tests/support/guard_rig.h"

#include <errno.h>
#include <float.h>

#define SEEDS 300
#define COMMANDS 60

static bool one_in(struct random *random, int count)
{
    return random_below(random, count) == 0;
}

static void shuffle_places(struct guard_rig *rig, struct random *random)
{
    for (int i = rig->actuators - 1; i > 0; i--) {
        int other = random_below(random, i + 1), kept = rig->places[i];
        rig->places[i] = rig->places[other];
        rig->places[other] = kept;
    }
}

/* Slaves have odd numbers and masters even ones, so there is no chain. */
static void draw_slaves(struct guard_rig *rig, struct random *random)
{
    for (int slave = 1; slave < rig->actuators - 1; slave += 2) {
        if (rig->disabled[slave] || !one_in(random, 5))
            continue;
        bool two = one_in(random, 2);
        guard_rig_add_slave(rig, slave, slave - 1, two ? random_uniform(random, -1, 2) : 1);
        if (two)
            guard_rig_add_slave(rig, slave, slave + 1, random_uniform(random, -1, 1));
    }
}

static struct guard_rig *draw_rig(struct random *random)
{
    struct guard_rig *rig =
        guard_rig_create(1 + random_below(random, 10), 2 + random_below(random, 9));
    rig->min = random_uniform(random, -1, -0.3);
    rig->max = random_uniform(random, 0.3, 1);
    if (!one_in(random, 4))
        rig->max_step = random_uniform(random, 0.01, 0.3);
    if (one_in(random, 2))
        rig->max_difference = random_uniform(random, 0.05, 0.5);
    if (one_in(random, 2))
        rig->max_sum = rig->actuators * random_uniform(random, 0.03, 0.3);
    rig->has_ranges = one_in(random, 2);
    bool disables = one_in(random, 2);
    for (int i = 0; i < rig->actuators; i++) {
        rig->flat[i] = (float)random_uniform(random, -0.02, 0.02);
        rig->low[i] = rig->has_ranges ? random_uniform(random, -1.2, -0.1) : -2;
        rig->high[i] = rig->has_ranges ? random_uniform(random, 0.1, 1.2) : 2;
        rig->disabled[i] = disables && one_in(random, 10);
    }
    if (one_in(random, 3))
        shuffle_places(rig, random);
    if (one_in(random, 2))
        draw_slaves(rig, random);
    guard_rig_start(rig);
    return rig;
}

static void draw_demand(const struct guard_rig *rig, struct random *random, float *shape)
{
    static const double sizes[] = {1e-7, 1e-3, 0.1, 0.5, 3, FLT_MAX};
    double size = sizes[random_below(random, COUNT_OF(sizes))];
    for (int i = 0; i < rig->actuators; i++)
        shape[i] = guard_command(rig->guard)[i] + (float)random_uniform(random, -size, size);
}

/* Each demand stays for a few commands, which takes the mirror right up to its limits. */
static void shake(struct guard_rig *rig, struct random *random)
{
    float shape[RIG_ACTUATORS] = {0};
    for (int i = 0; i < COMMANDS; i++) {
        if (one_in(random, 4))
            draw_demand(rig, random, shape);
        rig->send_errno = one_in(random, 8) ? EIO : 0;
        assert_int_equal(guard_rig_send(rig, shape).send_errno, rig->send_errno);
        if (one_in(random, 30))
            guard_rig_take_over(rig);
    }
    rig->send_errno = 0;
}

static void assert_ramp_arrives(struct guard_rig *rig, const float *shape, int seed)
{
    guard_rig_ramp(rig, shape, 30 + (int)(8 / rig->max_step));
    for (int i = 0; i < rig->actuators; i++)
        require(guard_command(rig->guard)[i] == shape[i], "seed %d: actuator %d is %.9g, not %.9g",
                seed, i, guard_command(rig->guard)[i], shape[i]);
}

static void test_every_command_is_allowed_and_parking_arrives(void **state)
{
    (void)state;
    for (int seed = 0; seed < SEEDS; seed++) {
        struct random random = {seed};
        struct guard_rig *rig = draw_rig(&random);
        shake(rig, &random);
        assert_ramp_arrives(rig, rig->flat, seed);
        guard_rig_destroy(rig);
    }
}

static void test_a_ramp_arrives_at_a_shape_that_lies_on_the_limits(void **state)
{
    (void)state;
    for (int seed = 0; seed < SEEDS; seed++) {
        struct random random = {SEEDS + seed};
        struct guard_rig *rig = draw_rig(&random);
        float park[RIG_ACTUATORS];
        shake(rig, &random);
        memcpy(park, guard_command(rig->guard), rig->actuators * sizeof(float));
        struct error error;
        assert_succeeds(guard_check_park(&rig->limits, park, rig->actuators, &error), error);
        shake(rig, &random);
        assert_ramp_arrives(rig, park, seed);
        guard_rig_destroy(rig);
    }
}

static void test_a_ramp_to_a_forbidden_shape_ends(void **state)
{
    (void)state;
    for (int seed = 0; seed < SEEDS; seed++) {
        struct random random = {2 * SEEDS + seed};
        struct guard_rig *rig = draw_rig(&random);
        float shape[RIG_ACTUATORS];
        for (int i = 0; i < rig->actuators; i++)
            shape[i] = (float)random_uniform(&random, -2, 2);
        assert_true(guard_rig_ramp(rig, shape, 5000) > 0);
        guard_rig_destroy(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_command_is_allowed_and_parking_arrives),
        cmocka_unit_test(test_a_ramp_arrives_at_a_shape_that_lies_on_the_limits),
        cmocka_unit_test(test_a_ramp_to_a_forbidden_shape_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
