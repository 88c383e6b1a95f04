/* Time on the simulated bench: the delay, the waits for an answer, and the readout. */
#include "base/os/clock.h"
#include "tests/support/sim_rig.h"

#include <stdio.h>

static void test_a_command_is_first_seen_after_the_delay(void **state)
{
    (void)state;
    const float flat[ACTUATORS] = {0}, poke[ACTUATORS] = {[30] = 0.5F};
    for (int delay = 1; delay <= 5; delay += delay) {
        char settings[64];
        snprintf(settings, sizeof settings, "turbulence=off delay=%d", delay);
        sim_rig_open(settings);
        for (int frame = 1; frame < 20; frame++) {
            float slopes[SLOPES], largest = 0;
            sim_rig_measure(slopes);
            for (int s = 0; s < SLOPES; s++)
                largest = fmaxf(largest, fabsf(slopes[s]));
            assert_int_equal(largest > 0.3F, frame == 7 + delay);
            sim_rig_answer(poke); /* the later command for a frame wins */
            sim_rig_answer(frame == 7 ? poke : flat);
        }
        sim_rig_close();
    }
}

static void test_a_fractional_delay_shares_a_command_between_two_frames(void **state)
{
    (void)state;
    const float flat[ACTUATORS] = {0}, poke[ACTUATORS] = {[30] = 0.25F};
    float slopes[SLOPES];
    double seen_nm[6];
    sim_rig_open("turbulence=off delay=1.25");
    for (int frame = 1; frame < 6; frame++) {
        sim_rig_measure(slopes);
        seen_nm[frame] = (frame + 1) * test_camera_reading(&sim_rig_camera, "residual_nm");
        sim_rig_answer(frame == 2 ? poke : flat);
    }
    assert_near(seen_nm[2], 0, 0);
    assert_near(seen_nm[3] / seen_nm[4], 0.75, 1e-4);
    assert_near(seen_nm[5], seen_nm[4], 1e-6);
    sim_rig_close();
}

static void test_the_camera_waits_for_an_answer_but_not_for_ever(void **state)
{
    (void)state;
    sim_rig_open("");
    sim_rig_next_frame();
    sim_rig_answer((float[ACTUATORS]){[30] = 0.5F});
    int64_t before_ns = clock_now_ns();
    sim_rig_next_frame();
    sim_rig_next_frame();
    assert_true(clock_now_ns() - before_ns >= 100 * NS_PER_MS);
    sim_rig_close();
}

static void test_lockstep_does_not_wait_for_the_clock(void **state)
{
    (void)state;
    sim_rig_open("frame_rate=0.1 lockstep=on");
    for (int frame = 0; frame < 50; frame++) {
        sim_rig_next_frame();
        sim_rig_answer((float[ACTUATORS]){0});
    }
    sim_rig_close();
}

static uint16_t strips[AREA];
static int strip_rows;

static void keep_strip(struct aortc_frame *frame, int rows)
{
    assert_int_equal(rows, strip_rows + 8);
    size_t at = (size_t)strip_rows * SIDE;
    memcpy(strips + at, (uint16_t *)frame->pixels + at, sizeof *strips * 8 * SIDE);
    strip_rows = rows;
}

static void test_frames_come_in_strips_and_depend_on_the_seed_alone(void **state)
{
    (void)state;
    static uint16_t third[3][AREA];
    const char *settings[] = {"seed=1", "seed=1", "seed=2"};
    for (int run = 0; run < 3; run++) {
        sim_rig_open(settings[run]);
        sim_rig_camera.frame.spin = run == 1;
        sim_rig_next_frame();
        clock_sleep_until(clock_now_ns() + 20 * NS_PER_MS * run); /* the wind does not go on */
        sim_rig_next_frame();
        strip_rows = 0;
        sim_rig_camera.frame.rows_ready = keep_strip;
        memcpy(third[run], sim_rig_next_frame(), sizeof strips);
        assert_int_equal(strip_rows, SIDE - 8);
        assert_memory_equal(strips, third[run], sizeof *strips * strip_rows * SIDE);
        sim_rig_close();
    }
    assert_memory_equal(third[0], third[1], sizeof strips);
    assert_memory_not_equal(third[0], third[2], sizeof strips);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_command_is_first_seen_after_the_delay),
        cmocka_unit_test(test_a_fractional_delay_shares_a_command_between_two_frames),
        cmocka_unit_test(test_the_camera_waits_for_an_answer_but_not_for_ever),
        cmocka_unit_test(test_lockstep_does_not_wait_for_the_clock),
        cmocka_unit_test(test_frames_come_in_strips_and_depend_on_the_seed_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
