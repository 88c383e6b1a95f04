/* The control law, closed through a real guard. */
#include "base/core/random.h"
#include "rtc/laws/design.h"
#include "rtc/loop/law.h"
#include "tests/support/guard_rig.h"

#define COUNT 4
#define GAIN 0.5F

struct bench {
    struct guard_rig *rig;
    struct law law;
    struct law_design *design;
    float bias[COUNT];
    uint64_t frame;
};

static int set_up(void **state)
{
    static struct bench bench;
    bench = (struct bench){.rig = guard_rig_create(1, COUNT)};
    struct error error;
    const char *key;
    assert_succeeds(law_init(&bench.law, COUNT, NULL, &error), error);
    assert_succeeds(bench.design = design_create(&(struct law_spec){0}, COUNT, true, &key, &error),
                    error);
    *state = &bench;
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    guard_rig_destroy(bench->rig);
    law_free(&bench->law);
    design_destroy(bench->design);
    return 0;
}

#define rig_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define VALUES(...) ((const float[COUNT]){__VA_ARGS__})

static void configure(struct bench *bench, float gain, float leak, struct disturbance disturbance)
{
    law_configure(&bench->law, (struct law_setting){bench->design, 0, gain, leak}, bench->bias,
                  disturbance);
}

static void start(struct bench *bench, float leak, struct disturbance disturbance)
{
    guard_rig_start(bench->rig);
    configure(bench, GAIN, leak, disturbance);
}

/* Returns the last command. */
static const float *answer(struct bench *bench, const float *product, int frames)
{
    struct guard *guard = bench->rig->guard;
    for (int i = 0; i < frames; i++) {
        law_prepare(&bench->law);
        law_begin_frame(&bench->law, ++bench->frame);
        guard_send(guard, law_demand(&bench->law, product), bench->frame);
        law_advance(&bench->law, product, guard);
    }
    return guard_command(guard);
}

static void test_it_is_a_leaky_integrator_that_a_disturbance_never_enters(void **state)
{
    struct bench *bench = *state;
    struct random random = {1};
    float shapes[3][COUNT] = {{0.1F, 0.2F}, {0, -0.3F, 0.1F}, {0, 0, 0, 0.25F}};
    bench->bias[1] = 0.125F;
    start(bench, 0.1F, (struct disturbance){*shapes, 3});
    double correction[COUNT] = {0};
    for (int frame = 0; frame < 200; frame++) {
        float product[COUNT];
        for (int i = 0; i < COUNT; i++)
            product[i] = (float)random_uniform(&random, -0.1, 0.1);
        const float *command = answer(bench, product, 1);
        for (int i = 0; i < COUNT; i++) {
            correction[i] = 0.9 * correction[i] - GAIN * product[i];
            assert_near(bench->law.core.correction[i], correction[i], 1e-6);
            assert_near(command[i], bench->bias[i] + shapes[frame % 3][i] + correction[i], 1e-6);
        }
    }
}

/* Pushes actuator 0 against whatever stops it at `end`; it must leave on the first frame back. */
static void assert_no_windup(struct bench *bench, double end)
{
    start(bench, 0, (struct disturbance){0});
    double held = answer(bench, VALUES(-0.2F), 500)[0];
    assert_near(held, end, 1e-3);
    assert_near(answer(bench, VALUES(0.1F), 1)[0], held - GAIN * 0.1, 1e-6);
}

static void test_a_range_does_not_wind_it_up(void **state)
{
    struct bench *bench = *state;
    bench->bias[0] = 0.25F;
    bench->rig->max_step = 0.06;
    assert_no_windup(bench, 1);
}

static void test_a_neighbour_does_not_wind_it_up(void **state)
{
    struct bench *bench = *state;
    bench->rig->max_difference = 0.35;
    assert_no_windup(bench, 0.35);
}

static void test_the_sum_does_not_wind_it_up(void **state)
{
    struct bench *bench = *state;
    bench->rig->max_sum = 0.45;
    assert_no_windup(bench, 0.45);
}

static void test_a_slave_does_not_wind_its_master_up(void **state)
{
    struct bench *bench = *state;
    guard_rig_add_slave(bench->rig, 1, 0, 4);
    assert_no_windup(bench, 0.25);
}

static void test_disabled_and_slaved_actuators_do_not_wind_up(void **state)
{
    struct bench *bench = *state;
    bench->rig->disabled[1] = true;
    guard_rig_add_slave(bench->rig, 2, 3, 1);
    start(bench, 0, (struct disturbance){0});
    answer(bench, VALUES(0, 1, -1, 0), 500);
    assert_near(bench->law.core.correction[1], 0, 1e-6);
    assert_near(bench->law.core.correction[2], 0, 1e-6);
}

static void test_an_offset_ramps_in_without_altering_the_correction(void **state)
{
    struct bench *bench = *state;
    bench->rig->max_step = 0.125;
    bench->bias[0] = 0.5F;
    start(bench, 0, (struct disturbance){0});
    assert_near(answer(bench, VALUES(0), 2)[0], 0.25, 0);
    assert_near(answer(bench, VALUES(0), 3)[0], 0.5, 0);
    assert_near(bench->law.core.correction[0], 0, 0);
}

static void test_the_loop_goes_on_integrating_while_an_offset_ramps_in(void **state)
{
    struct bench *bench = *state;
    bench->rig->max_step = 0.03125;
    bench->bias[0] = bench->bias[1] = 0.5F;
    start(bench, 0, (struct disturbance){0});
    const float *command = answer(bench, VALUES(-0.01F, 0.01F), 10);
    assert_near(command[0], 0.3125, 0);
    assert_near(bench->law.core.correction[0], 10 * GAIN * 0.01, 1e-7);
    assert_near(bench->law.core.correction[1], -10 * GAIN * 0.01, 1e-7);
}

static void test_a_disturbance_goes_by_the_cameras_numbers(void **state)
{
    struct bench *bench = *state;
    float shapes[3][COUNT] = {{0.125F}, {0.25F}, {0.5F}};
    struct disturbance disturbance = {*shapes, 3};
    bench->frame = 99;
    start(bench, 0, (struct disturbance){0});
    answer(bench, VALUES(0), 1);
    configure(bench, GAIN, 0, disturbance);
    assert_near(demand_at(law_held_demand(&bench->law), 0), 0, 0); /* not before its frame */
    bench->frame++;                                                /* frame 101 is lost */
    assert_near(answer(bench, VALUES(0), 1)[0], 0.25, 0);
    configure(bench, 0.1F, 0, disturbance);
    assert_near(answer(bench, VALUES(0), 1)[0], 0.5, 0);
    bench->frame += 2;
    assert_near(answer(bench, VALUES(0), 1)[0], 0.5, 0);
    bench->frame = 0; /* the camera starts again */
    assert_near(answer(bench, VALUES(0), 1)[0], 0.125, 0);
    configure(bench, GAIN, 0, (struct disturbance){0});
    assert_near(answer(bench, VALUES(0), 1)[0], 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(test_it_is_a_leaky_integrator_that_a_disturbance_never_enters),
        rig_test(test_a_range_does_not_wind_it_up),
        rig_test(test_a_neighbour_does_not_wind_it_up),
        rig_test(test_the_sum_does_not_wind_it_up),
        rig_test(test_a_slave_does_not_wind_its_master_up),
        rig_test(test_disabled_and_slaved_actuators_do_not_wind_up),
        rig_test(test_an_offset_ramps_in_without_altering_the_correction),
        rig_test(test_the_loop_goes_on_integrating_while_an_offset_ramps_in),
        rig_test(test_a_disturbance_goes_by_the_cameras_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
