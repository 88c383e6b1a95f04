/* Several mirrors inside one guard, and a mirror that is opened afresh. */
#include "mirror/port.h"
#include "tests/support/guard_rig.h"

#include "base/core/random.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define MIRRORS 2
#define ACTUATORS (9 + 20)

struct recorder {
    int actuators, send_errno, calls;
    uint64_t count;
    float command[RIG_ACTUATORS];
};

static int record(void *device, const struct aortc_command *command)
{
    struct recorder *recorder = device;
    recorder->calls++;
    if (!recorder->send_errno) {
        recorder->count = command->count;
        memcpy(recorder->command, command->values, recorder->actuators * sizeof(float));
    }
    return recorder->send_errno;
}

static const struct aortc_mirror_driver recording = {.send = record};
static struct guard_rig *rigs[MIRRORS];
static struct recorder recorders[MIRRORS];
static struct guard_limits limits;
static struct journal journals[MIRRORS];
static struct guard *guard;

/* Each rig has a guard of its own with the same limits, and checks its commands in float64. */
static int join(void **state)
{
    (void)state;
    rigs[0] = guard_rig_create(3, 3);
    rigs[0]->min = -4, rigs[0]->max = 2, rigs[0]->max_step = 0.5, rigs[0]->max_sum = 5;
    for (int a = 0; a < rigs[0]->actuators; a++)
        rigs[0]->low[a] = -4, rigs[0]->high[a] = 2;
    rigs[0]->disabled[4] = true;
    guard_rig_add_slave(rigs[0], 0, 1, 0.5F);
    rigs[1] = guard_rig_create(4, 5);
    rigs[1]->max_step = 0.125, rigs[1]->max_difference = 0.5;
    guard_rig_add_slave(rigs[1], 19, 18, 1);
    memset(&limits, 0, sizeof limits);
    memset(journals, 0, sizeof journals);
    struct mirror mirrors[MIRRORS];
    struct error error;
    for (int i = 0; i < MIRRORS; i++) {
        guard_rig_start(rigs[i]);
        recorders[i] = (struct recorder){.actuators = rigs[i]->actuators};
        mirrors[i] = (struct mirror){&recording, &recorders[i]};
        assert_true(
            guard_join(&limits, &rigs[i]->limits, i ? "b" : "a", rigs[i]->actuators, &error));
    }
    guard = guard_create(mirrors, ACTUATORS, &limits, NULL, journals, &error);
    return !guard;
}

static int part(void **state)
{
    (void)state;
    guard_destroy(guard);
    for (int i = 0; i < MIRRORS; i++)
        guard_rig_destroy(rigs[i]);
    return 0;
}

static void test_each_mirror_gets_what_a_guard_of_its_own_would_send(void **state)
{
    (void)state;
    struct random random = {7};
    float shape[ACTUATORS];
    for (int n = 0; n < 2000; n++) {
        for (int a = 0; n % 20 == 0 && a < ACTUATORS; a++)
            shape[a] = random_uniform(&random, -3, 3);
        for (int i = 0; i < MIRRORS; i++)
            rigs[i]->send_errno = recorders[i].send_errno = random_bits(&random) % 10 ? 0 : EIO;
        struct guard_outcome outcome = guard_send(guard, demand_of_shape(shape), n);
        int clipped = 0;
        for (int i = 0, first = 0; i < MIRRORS; first += rigs[i++]->actuators) {
            clipped += guard_rig_send(rigs[i], shape + first).clipped;
            size_t bytes = rigs[i]->actuators * sizeof(float);
            assert_memory_equal(recorders[i].command, guard_command(rigs[i]->guard), bytes);
            assert_memory_equal(recorders[i].command, guard_command(guard) + first, bytes);
            assert_int_equal(guard_failing(guard) >> i & 1, recorders[i].send_errno != 0);
        }
        assert_int_equal(outcome.clipped, clipped);
        assert_int_equal(outcome.send_errno, recorders[0].send_errno | recorders[1].send_errno);
    }
}

static void test_a_nan_for_one_mirror_moves_none(void **state)
{
    (void)state;
    const float shape[ACTUATORS] = {[2] = 0.25F, [ACTUATORS - 3] = NAN};
    assert_true(guard_send(guard, demand_of_shape(shape), 1).refused);
    assert_near(recorders[0].command[2], 0, 0);
    assert_int_equal(recorders[0].calls + recorders[1].calls, 2);
}

static void test_a_ramp_goes_on_past_a_failing_mirror_and_spares_one_that_has_arrived(void **state)
{
    (void)state;
    const float shape[ACTUATORS] = {[2] = 1, [9] = 0.5F};
    struct demand demand = demand_of_shape(shape);
    recorders[0].send_errno = EIO;
    for (int n = 0; n < 10; n++)
        assert_int_equal(guard_ramp(guard, demand, 0).taken, n < 4);
    assert_near(recorders[1].command[0], 0.5, 0);
    assert_false(guard_arrived(guard, demand));
    recorders[0].send_errno = 0;
    while (!guard_arrived(guard, demand))
        guard_ramp(guard, demand, 0);
    assert_memory_equal(guard_command(guard), shape, sizeof shape);
    guard_doubt_failed(guard);
    guard_ramp(guard, demand, 0);
    assert_true(guard_arrived(guard, demand));
    assert_int_equal(recorders[0].count, 3);
    assert_int_equal(recorders[1].count, 4);
}

static void test_saturation_and_bad_shapes_are_told_by_mirror(void **state)
{
    (void)state;
    float shape[ACTUATORS] = {[2] = 3, [9] = 3, [15] = 3};
    for (int n = 0; n < 20; n++)
        guard_send(guard, demand_of_shape(shape), n);
    struct guard_saturation worst = guard_saturation(guard); /* 1 of 9 is more than 2 of 20 */
    assert_int_equal(worst.mirror, 0);
    assert_int_equal(worst.saturated, 1);
    struct error error;
    shape[2] = shape[9] = -2;
    assert_false(guard_check_shape(&limits, shape, ACTUATORS, &error));
    assert_contains(error.text, "[b]: actuator 0 (counting from 0) is -2");
}

static int send_and_fail(void *device, const struct aortc_command *command)
{
    (void)command;
    return ++*(int *)device % 2 ? 0 : EIO; /* a sanitizer sees a device that has been closed */
}

static atomic_bool reopening;

static void *keep_sending(void *port)
{
    struct mirror mirror = port_mirror(port);
    while (reopening)
        if (mirror.driver->send(mirror.device, NULL))
            sched_yield();
    return NULL;
}

static void test_a_port_is_reopened_under_a_thread_that_keeps_sending(void **state)
{
    (void)state;
    static const struct aortc_mirror_driver driver = {.send = send_and_fail, .close = free};
    struct port port = {.driver = &driver, .device = calloc(1, sizeof(int))};
    pthread_t thread;
    reopening = true;
    assert_int_equal(pthread_create(&thread, NULL, keep_sending, &port), 0);
    for (int n = 0; n < 50; n++) {
        while (!port.failed)
            sched_yield();
        port_close(&port);
        port_attach(&port, calloc(1, sizeof(int)));
    }
    reopening = false;
    pthread_join(thread, NULL);
    port_close(&port);
    assert_int_equal(port_mirror(&port).driver->send(&port, NULL), ENODEV);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_each_mirror_gets_what_a_guard_of_its_own_would_send,
                                        join, part),
        cmocka_unit_test_setup_teardown(test_a_nan_for_one_mirror_moves_none, join, part),
        cmocka_unit_test_setup_teardown(
            test_a_ramp_goes_on_past_a_failing_mirror_and_spares_one_that_has_arrived, join, part),
        cmocka_unit_test_setup_teardown(test_saturation_and_bad_shapes_are_told_by_mirror, join,
                                        part),
        cmocka_unit_test_setup_teardown(test_a_port_is_reopened_under_a_thread_that_keeps_sending,
                                        join, part),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
