/* Each trip, through the whole loop on the cpu engine. */
#include "base/core/common.h"
#include "kernels/backend.h"
#include "tests/support/loop_rig.h"

#include <errno.h>

#define WIDTH 32
#define HEIGHT 16
#define ACTUATORS 8
#define BOX_PIXELS 64
#define HOUR_NS (3600 * NS_PER_S)

static const float park[ACTUATORS] = {0.5F, -0.5F};

/* With no dark, flat field or threshold, a frame's light is plain to see. */
static struct loop_rig *prepare(void **state)
{
    struct loop_rig *rig = *state;
    loop_rig_prepare(rig, layout_grid(WIDTH, HEIGHT, 8, ACTUATORS));
    rig->spec.sensor = (struct engine_sensor){0};
    rig->spec.shapes[LOOP_PARK] = park;
    rig->spec.settings.trips = (struct trip_settings){.light_fraction = 0.2F, .light_ns = HOUR_NS};
    return rig;
}

/* Shows a frame with this mean pixel, brighter to the right of each box. */
static const struct telemetry_record *show(struct loop_rig *rig, float mean)
{
    struct scene_frame *frame = rig->frames[PIXEL_F32 - 1];
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        frame->values[i] = mean * (i % 8 < 4 ? 0.5F : 1.5F);
    scene_solve(rig->scene, frame);
    return loop_rig_answer(rig, frame);
}

static struct loop_rig *close_on(struct loop_rig *rig, float mean)
{
    loop_rig_start(rig);
    loop_rig_request(rig, LOOP_CLOSE);
    assert_int_equal(show(rig, mean)->state, STATE_CLOSED);
    return rig;
}

static bool mirror_has(struct loop_rig *rig, const float *shape)
{
    const float *command = loop_rig_command(rig, rig->mirror.commands - 1);
    for (int i = 0; i < ACTUATORS; i++)
        if (!(fabsf(command[i] - shape[i]) <= 1e-6F))
            return false;
    return true;
}

static void assert_trips_and_parks(struct loop_rig *rig, const char *cause)
{
    loop_rig_await(loop_rig_status(rig).state == STATE_FAULT);
    struct loop_status status = loop_rig_status(rig);
    assert_contains(status.fault, cause);
    loop_rig_await(mirror_has(rig, park));
}

static void lost_light_holds_at_once_and_nothing_closes_again(void **state)
{
    struct loop_rig *rig = close_on(prepare(state), 100);
    assert_near(show(rig, 25)->light, 25 * BOX_PIXELS, 0.1);
    assert_int_equal(loop_rig_status(rig).state, STATE_CLOSED);
    const float *last = loop_rig_command(rig, 1);
    for (int i = 0; i < 6; i++) {
        const struct telemetry_record *record = show(rig, i < 3 ? 10.5F : 100);
        assert_true(record->state == STATE_HOLD && record->sent && mirror_has(rig, last));
    }
    struct loop_status status = loop_rig_status(rig);
    assert_contains(status.held, "light lost: it fell to 10%");
    assert_true(status.trips == 1 && status.trip_record == 3);

    rig->spec.settings.trips.light_ns = 0; /* the light is back, so this is no fault */
    loop_rig_apply_settings(rig);
    assert_int_equal(show(rig, 100)->state, STATE_HOLD);
    loop_rig_request(rig, LOOP_CLOSE);
    assert_int_equal(show(rig, 100)->state, STATE_CLOSED);
}

static void lasting_darkness_parks_and_cannot_be_closed_on(void **state)
{
    struct loop_rig *rig = prepare(state);
    rig->spec.settings.trips.light_ns = 10 * NS_PER_MS;
    show(close_on(rig, 100), 1);
    assert_trips_and_parks(rig, "light lost");
    loop_rig_request(rig, LOOP_RESET);
    for (int i = 0; i < 40; i++)
        show(rig, 1);
    loop_rig_request(rig, LOOP_CLOSE);
    assert_int_equal(show(rig, 1)->state, STATE_HOLD);
    assert_trips_and_parks(rig, "light lost");

    loop_rig_request(rig, LOOP_RESET); /* a fainter star is a new level */
    for (int i = 0; i < 40; i++)
        show(rig, 5);
    loop_rig_request(rig, LOOP_CLOSE);
    assert_int_equal(show(rig, 5)->state, STATE_CLOSED);
}

static void asking_to_hold_does_not_excuse_lost_light(void **state)
{
    struct loop_rig *rig = close_on(prepare(state), 100);
    assert_int_equal(show(rig, 1)->state, STATE_HOLD);
    loop_rig_request(rig, LOOP_HOLD);
    struct loop_status status = loop_rig_status(rig);
    assert_contains(status.held, "light lost");
    rig->spec.settings.trips.light_ns = 0;
    loop_rig_apply_settings(rig);
    assert_trips_and_parks(rig, "light lost");
}

static void a_slow_fade_trips_and_a_flash_does_not(void **state)
{
    struct loop_rig *rig = close_on(prepare(state), 100);
    show(rig, 1e9F);
    for (int mean = 100; mean > 20; mean--)
        assert_int_equal(show(rig, mean)->state, STATE_CLOSED);
    assert_int_equal(show(rig, 19)->state, STATE_HOLD);
}

static void a_new_threshold_is_a_new_level(void **state)
{
    struct loop_rig *rig = close_on(prepare(state), 100);
    struct error error;
    assert_succeeds(loop_set_sensor(rig->loop, &(struct engine_sensor){.levels[0].threshold = 140},
                                    NULL, &error),
                    error);
    assert_int_equal(show(rig, 100)->state, STATE_CLOSED);
    assert_int_equal(show(rig, 90)->state, STATE_HOLD);
}

static void a_new_reference_keeps_the_level(void **state)
{
    struct loop_rig *rig = close_on(prepare(state), 100);
    struct engine_sensor sensor = {.reference = rig->scene->reference};
    struct error error;
    assert_succeeds(loop_set_sensor(rig->loop, &sensor, NULL, &error), error);
    assert_int_equal(show(rig, 10)->state, STATE_HOLD);
}

static void light_lost_during_a_hold_cannot_be_closed_on(void **state)
{
    struct loop_rig *rig = close_on(prepare(state), 100);
    loop_rig_request(rig, LOOP_HOLD);
    for (int i = 0; i < 40; i++)
        show(rig, 1);
    loop_rig_request(rig, LOOP_CLOSE);
    assert_int_equal(show(rig, 1)->state, STATE_HOLD);
}

static void a_sensor_change_does_not_excuse_lost_light(void **state)
{
    struct loop_rig *rig = close_on(prepare(state), 100);
    assert_int_equal(show(rig, 1)->state, STATE_HOLD);
    struct error error;
    assert_succeeds(loop_set_sensor(rig->loop, &(struct engine_sensor){0}, NULL, &error), error);
    show(rig, 1);
    rig->spec.settings.trips.light_ns = 0;
    loop_rig_apply_settings(rig);
    show(rig, 1);
    assert_trips_and_parks(rig, "light lost");
}

static void a_flash_just_before_closing_is_not_the_level(void **state)
{
    struct loop_rig *rig = prepare(state);
    loop_rig_start(rig);
    show(rig, 100);
    show(rig, 1e4F);
    loop_rig_request(rig, LOOP_CLOSE);
    assert_int_equal(show(rig, 100)->state, STATE_CLOSED);
}

static void min_light_holds_from_the_first_frame(void **state)
{
    struct loop_rig *rig = prepare(state);
    rig->spec.settings.trips.min_light = 10 * BOX_PIXELS;
    loop_rig_start(rig);
    loop_rig_request(rig, LOOP_CLOSE);
    assert_int_equal(show(rig, 9)->state, STATE_HOLD);
    struct loop_status status = loop_rig_status(rig);
    assert_contains(status.held, "trip.min_light");
}

static void only_sustained_saturation_trips(void **state)
{
    struct loop_rig *rig = prepare(state);
    rig->spec.limits.min = -0.5;
    rig->spec.limits.max = 0.5;
    rig->spec.settings.gain = 1000;
    rig->spec.settings.trips.saturation_fraction = 0.5F;
    rig->spec.settings.trips.saturation_ns = HOUR_NS;
    close_on(rig, 100);
    for (int i = 0; i < 30; i++)
        assert_int_equal(show(rig, 100)->clipped, ACTUATORS);
    assert_int_equal(loop_rig_status(rig).state, STATE_CLOSED);
    rig->spec.settings.trips.saturation_ns = NS_PER_US;
    loop_rig_apply_settings(rig);
    show(rig, 100);
    assert_trips_and_parks(rig, "saturated: 8 actuators");
}

static void damage(struct loop_rig *rig, int frames)
{
    for (int i = 0; i < frames; i++)
        loop_rig_play(rig, (struct cue){rig->frames[0], HEIGHT / 2, .result = AORTC_READ_DAMAGED});
}

static void a_run_of_damaged_frames_trips_and_the_first_cause_is_kept(void **state)
{
    struct loop_rig *rig = prepare(state);
    rig->spec.settings.trips.damaged_frames = 5;
    close_on(rig, 100);
    for (int run = 0; run < 3; run++) {
        damage(rig, 4);
        assert_int_equal(show(rig, 100)->state, STATE_CLOSED);
    }
    rig->mirror.send_errno = EIO;
    damage(rig, 5);
    loop_rig_await(rig->mirror.calls > rig->mirror.commands + 1);
    rig->mirror.send_errno = 0;
    assert_trips_and_parks(rig, "5 frames in a row were damaged");
}

static void a_run_of_infinite_frames_trips(void **state)
{
    struct loop_rig *rig = prepare(state);
    rig->spec.settings.trips.damaged_frames = 3;
    close_on(rig, 100);
    for (int i = 0; i < 3; i++) {
        loop_rig_request(rig, LOOP_CLOSE); /* which must not start the count afresh */
        assert_true(mirror_has(rig, loop_rig_command(rig, 0)));
        assert_int_equal(show(rig, INFINITY)->state, STATE_CLOSED);
    }
    assert_trips_and_parks(rig, "not finite");
}

static void saturated_pixels_are_counted(void **state)
{
    struct loop_rig *rig = prepare(state);
    loop_rig_start(rig);
    const float tops[PIXEL_FORMATS] = {UINT8_MAX, UINT16_MAX, INFINITY, INT16_MAX};
    for (int i = 0; i < PIXEL_FORMATS; i++) {
        for (int pixel = 0; pixel < WIDTH * HEIGHT; pixel++)
            rig->frames[i]->values[pixel] = pixel <= i ? tops[i] : 254;
        scene_solve(rig->scene, rig->frames[i]);
        assert_int_equal(loop_rig_answer(rig, rig->frames[i])->saturated, i + 1);
    }
    rig->spec.settings.pixel_saturation[0] = 150;
    loop_rig_apply_settings(rig);
    assert_int_equal(show(rig, 100)->saturated, WIDTH * HEIGHT / 2);
    assert_int_equal(loop_rig_status(rig).pixels_saturated, 1 + 2 + 3 + 4 + WIDTH * HEIGHT / 2);
}

/* Holds the output thread inside the mirror driver, answering a frame. */
static void stall_in_send(struct loop_rig *rig)
{
    uint64_t calls = rig->mirror.calls;
    rig->mirror.stalled = true;
    loop_rig_send(rig, rig->frames[PIXEL_F32 - 1], 1);
    loop_rig_await(rig->mirror.calls > calls);
}

static enum engine_progress hang(struct engine *engine)
{
    (void)engine;
    return ENGINE_BUSY;
}

static enum engine_progress give_up(struct engine *engine)
{
    (void)engine;
    return ENGINE_FAILED;
}

static void break_engine(struct loop_rig *rig, enum engine_progress (*poll)(struct engine *))
{
    static struct engine_backend broken;
    struct engine *engine =
        (void *)((char *)loop_engine(rig->loop) - offsetof(struct engine, info));
    broken = *engine->backend;
    broken.poll = poll;
    engine->backend = &broken;
}

static void assert_engine_trips(void **state, enum engine_progress (*poll)(struct engine *))
{
    struct loop_rig *rig = prepare(state);
    rig->spec.engine.timeout_ns = 20 * NS_PER_MS;
    stall_in_send(close_on(rig, 100));
    break_engine(rig, poll);
    rig->mirror.stalled = false;
    assert_trips_and_parks(rig, "the cpu engine failed");
    struct error error;
    assert_false(loop_request(rig->loop, LOOP_RESET, &error));
    assert_contains(error.text, "restart the service");
    loop_rig_request(rig, LOOP_STOP);
}

static void a_hung_engine_trips(void **state)
{
    assert_engine_trips(state, hang);
}

static void a_failed_engine_trips(void **state)
{
    assert_engine_trips(state, give_up);
}

static void an_engine_that_fails_second_is_not_replaced(void **state)
{
    struct loop_rig *rig = prepare(state);
    stall_in_send(close_on(rig, 100));
    break_engine(rig, give_up);
    rig->mirror.send_errno = EIO;
    rig->mirror.stalled = false;
    loop_rig_await(loop_rig_status(rig).state == STATE_FAULT);
    rig->mirror.send_errno = 0;
    assert_trips_and_parks(rig, "could not send");
    struct error error;
    loop_rig_await(!loop_may_suspend(rig->loop, &error) && strstr(error.text, "engine has failed"));
}

static const char *explain_failure(void *mirror)
{
    (void)mirror;
    return "the amplifier is off";
}

static void a_fault_keeps_its_words_through_new_boxes(void **state)
{
    static struct aortc_mirror_driver talking;
    struct loop_rig *rig = prepare(state);
    talking = *rig->spec.mirrors[0].driver;
    talking.explain = explain_failure;
    rig->spec.mirrors[0].driver = &talking;
    close_on(rig, 100)->mirror.send_errno = EIO;
    show(rig, 100);
    rig->mirror.send_errno = 0;
    loop_rig_request(rig, LOOP_PARK_MIRROR);
    struct error error;
    assert_succeeds(loop_suspend(rig->loop, &error), error);
    assert_succeeds(loop_resume(rig->loop, &rig->spec, &error), error);
    assert_false(loop_request(rig->loop, LOOP_CLOSE, &error));
    assert_contains(error.text, "the amplifier is off");
}

static void a_slow_mirror_is_not_blamed_on_the_camera(void **state)
{
    struct loop_rig *rig = prepare(state);
    rig->spec.settings.camera_timeout_ns = NS_PER_S;
    stall_in_send(close_on(rig, 100));
    clock_sleep_until(clock_now_ns() + rig->spec.settings.camera_timeout_ns);
    loop_rig_send(rig, rig->frames[PIXEL_F32 - 1], 1);
    rig->mirror.stalled = false;
    assert_int_equal(loop_rig_record(rig, 2)->state, STATE_CLOSED);
}

static void *recover_after_failures(void *argument)
{
    struct loop_rig *rig = argument;
    while (rig->mirror.calls < rig->mirror.commands + 20)
        clock_sleep_until(clock_now_ns() + 100 * NS_PER_US);
    rig->mirror.send_errno = 0;
    return NULL;
}

static void a_stop_outlasts_a_driver_that_fails_for_a_while(void **state)
{
    struct loop_rig *rig = close_on(prepare(state), 100);
    rig->mirror.send_errno = ENOBUFS;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, recover_after_failures, rig), 0);
    loop_rig_request(rig, LOOP_STOP);
    assert_true(mirror_has(rig, park));
    pthread_join(thread, NULL);
}

static void a_frame_that_changes_its_format_is_damaged(void **state)
{
    struct loop_rig *rig = close_on(prepare(state), 100);
    const struct scene_frame *frame = rig->frames[PIXEL_U8 - 1];
    loop_rig_play(rig, (struct cue){frame, HEIGHT, HEIGHT, PIXEL_U16, AORTC_READ_TIMEOUT});
    loop_rig_play(rig, (struct cue){frame, HEIGHT, .result = AORTC_READ_FRAME});
    assert_near(show(rig, 100)->light, 100 * BOX_PIXELS, 0.1);
    assert_int_equal(loop_rig_status(rig).frames_lost, 1);
    assert_int_equal(rig->mirror.commands, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        loop_rig_test(lost_light_holds_at_once_and_nothing_closes_again, "cpu"),
        loop_rig_test(lasting_darkness_parks_and_cannot_be_closed_on, "cpu"),
        loop_rig_test(asking_to_hold_does_not_excuse_lost_light, "cpu"),
        loop_rig_test(a_slow_fade_trips_and_a_flash_does_not, "cpu"),
        loop_rig_test(a_new_threshold_is_a_new_level, "cpu"),
        loop_rig_test(a_new_reference_keeps_the_level, "cpu"),
        loop_rig_test(light_lost_during_a_hold_cannot_be_closed_on, "cpu"),
        loop_rig_test(a_sensor_change_does_not_excuse_lost_light, "cpu"),
        loop_rig_test(a_flash_just_before_closing_is_not_the_level, "cpu"),
        loop_rig_test(min_light_holds_from_the_first_frame, "cpu"),
        loop_rig_test(only_sustained_saturation_trips, "cpu"),
        loop_rig_test(a_run_of_damaged_frames_trips_and_the_first_cause_is_kept, "cpu"),
        loop_rig_test(a_run_of_infinite_frames_trips, "cpu"),
        loop_rig_test(saturated_pixels_are_counted, "cpu"),
        loop_rig_test(a_hung_engine_trips, "cpu"),
        loop_rig_test(a_failed_engine_trips, "cpu"),
        loop_rig_test(an_engine_that_fails_second_is_not_replaced, "cpu"),
        loop_rig_test(a_fault_keeps_its_words_through_new_boxes, "cpu"),
        loop_rig_test(a_slow_mirror_is_not_blamed_on_the_camera, "cpu"),
        loop_rig_test(a_stop_outlasts_a_driver_that_fails_for_a_while, "cpu"),
        loop_rig_test(a_frame_that_changes_its_format_is_damaged, "cpu"),
    };
    return cmocka_run_group_tests_name("trips", tests, NULL, NULL);
}
