/* The way through lost light and back, through the whole loop on the cpu engine. */
#include "base/core/common.h"
#include "tests/support/loop_rig.h"

#define WIDTH 32
#define HEIGHT 16
#define ACTUATORS 8
#define HOUR_NS (3600 * NS_PER_S)
#define BRIGHT 100
#define DARK 1
#define AMPLE 200 /* frames in which it would have closed */

static struct loop_rig *rig;
static struct trip_settings *trips;

/* Shows frames with this mean pixel, brighter to the right of each box. Gives the last state. */
static enum state show(float mean, int frames)
{
    struct scene_frame *frame = rig->frames[PIXEL_F32 - 1];
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        frame->values[i] = mean * (i % 8 < 4 ? 0.5F : 1.5F);
    scene_solve(rig->scene, frame);
    for (int i = 0; i < frames; i++)
        loop_rig_answer(rig, frame);
    return rig->record->state;
}

static double correction(void)
{
    return loop_rig_command(rig, rig->mirror.commands - 1)[0] - rig->flat[0];
}

static int frames_to_close(void)
{
    int frames = 1;
    while (show(BRIGHT, 1) != STATE_CLOSED)
        require(++frames < AMPLE, "it did not close");
    return frames;
}

/* Returns the correction that is then held. */
static double close_and_lose_light(void **state)
{
    rig = *state;
    loop_rig_prepare(rig, layout_grid(WIDTH, HEIGHT, 8, ACTUATORS));
    rig->spec.sensor = (struct engine_sensor){0};
    trips = &rig->spec.settings.trips;
    *trips = (struct trip_settings){0.2F,
                                    .light_ns = HOUR_NS,
                                    .recovers = true,
                                    .recover_ns = HOUR_NS,
                                    .recover_attempts = 2,
                                    .damaged_frames = 3};
    loop_rig_start(rig);
    loop_rig_request(rig, LOOP_CLOSE);
    assert_int_equal(show(BRIGHT, 60), STATE_CLOSED);
    double held = correction();
    assert_int_equal(show(DARK, 1), STATE_HOLD);
    return held;
}

static void assert_stays_in_fault(const char *cause)
{
    loop_rig_await(loop_rig_status(rig).state == STATE_FAULT);
    assert_int_equal(show(BRIGHT, AMPLE), STATE_FAULT);
    assert_string_equal(loop_rig_status(rig).cause, cause);
}

static void it_holds_and_closes_once_the_light_is_steady(void **state)
{
    double held = close_and_lose_light(state);
    for (int i = 0; i < 5; i++) {
        assert_int_equal(show(BRIGHT, 10), STATE_HOLD);
        assert_int_equal(show(DARK, 1), STATE_HOLD);
    }
    assert_near(correction(), held, 1e-6 * fabs(held));
    assert_string_equal(loop_rig_status(rig).recovery, "holding");
    assert_in_range(frames_to_close(), 11, 20);
    assert_int_equal(loop_rig_status(rig).recoveries, 1);
}

static void it_eases_to_the_flat_and_closes_by_stages(void **state)
{
    double held = close_and_lose_light(state), last = held;
    trips->light_ns = 0;
    loop_rig_apply_settings(rig);
    for (int i = 0; i < 100; i++) {
        assert_int_equal(show(DARK, 1), STATE_HOLD);
        assert_near(correction(), last, fabs(held) / 50);
        last = correction();
    }
    assert_true(held != 0 && last == 0);
    assert_string_equal(loop_rig_status(rig).recovery, "flat");
    frames_to_close();
    double first_step = correction();
    show(BRIGHT, 50);
    last = correction();
    show(BRIGHT, 1);
    assert_near(correction() - (1 - rig->spec.settings.leak) * last, 4 * first_step,
                1e-3 * fabs(first_step));
    assert_null(loop_rig_status(rig).recovery);
}

static void a_users_request_ends_it(void **state)
{
    const enum loop_request requests[] = {LOOP_HOLD, LOOP_OPEN, LOOP_PARK_MIRROR, LOOP_RESET};
    close_and_lose_light(state);
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        loop_rig_request(rig, requests[i]);
        assert_int_not_equal(show(BRIGHT, AMPLE), STATE_CLOSED);
        loop_rig_request(rig, LOOP_CLOSE);
        assert_int_equal(show(DARK, 1), STATE_HOLD);
    }
    assert_int_equal(loop_rig_status(rig).recoveries, 0);
}

static void switching_it_off_ends_it_and_on_does_not_begin_it(void **state)
{
    close_and_lose_light(state);
    for (int on = 0; on < 2; on++) {
        trips->recovers = on;
        loop_rig_apply_settings(rig);
        assert_int_equal(show(BRIGHT, AMPLE), STATE_HOLD);
    }
}

static void it_does_not_wait_for_ever(void **state)
{
    close_and_lose_light(state);
    trips->recover_ns = 0;
    loop_rig_apply_settings(rig);
    assert_stays_in_fault("light");
}

static void it_gives_up_on_light_that_never_lasts(void **state)
{
    close_and_lose_light(state);
    int first = frames_to_close();
    show(BRIGHT, 1001); /* which has lasted */
    for (int attempt = 1; attempt <= trips->recover_attempts; attempt++) {
        assert_int_equal(show(DARK, 1), STATE_HOLD);
        assert_int_equal(frames_to_close() > first, attempt > 1);
    }
    show(DARK, 1);
    assert_stays_in_fault("light");
}

static void a_camera_that_was_lost_meanwhile_is_a_fault(void **state)
{
    close_and_lose_light(state);
    loop_rig_play(rig, (struct cue){rig->frames[0], .result = AORTC_READ_LOST});
    show(BRIGHT, 1);
    assert_stays_in_fault("camera-returned");
}

static void damaged_frames_meanwhile_are_a_fault(void **state)
{
    close_and_lose_light(state);
    for (int i = 0; i < trips->damaged_frames; i++)
        loop_rig_play(rig, (struct cue){rig->frames[0], .result = AORTC_READ_DAMAGED});
    assert_stays_in_fault("damaged-frames");
}

static void a_silent_camera_meanwhile_is_a_fault(void **state)
{
    close_and_lose_light(state);
    rig->spec.settings.camera_timeout_ns = NS_PER_MS;
    loop_rig_apply_settings(rig);
    assert_stays_in_fault("camera-silent");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        loop_rig_test(it_holds_and_closes_once_the_light_is_steady, "cpu"),
        loop_rig_test(it_eases_to_the_flat_and_closes_by_stages, "cpu"),
        loop_rig_test(a_users_request_ends_it, "cpu"),
        loop_rig_test(switching_it_off_ends_it_and_on_does_not_begin_it, "cpu"),
        loop_rig_test(it_does_not_wait_for_ever, "cpu"),
        loop_rig_test(it_gives_up_on_light_that_never_lasts, "cpu"),
        loop_rig_test(a_camera_that_was_lost_meanwhile_is_a_fault, "cpu"),
        loop_rig_test(damaged_frames_meanwhile_are_a_fault, "cpu"),
        loop_rig_test(a_silent_camera_meanwhile_is_a_fault, "cpu"),
    };
    return cmocka_run_group_tests_name("recovery", tests, NULL, NULL);
}
