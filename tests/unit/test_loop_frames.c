/* The loop and frames that are lost, late, broken off or impossible. */
#include "base/core/common.h"
#include "tests/support/loop_small.h"

#include <limits.h>

static void assert_counts(struct loop_rig *rig, uint64_t used, uint64_t lost, uint64_t skipped)
{
    struct loop_status status = loop_rig_status(rig);
    assert_int_equal(status.frames, used);
    assert_int_equal(status.frames_lost, lost);
    assert_int_equal(status.frames_skipped, skipped);
}

/* Each change takes the output thread once round its loop, in which it claims or works. */
static void let_output_catch_up(struct loop_rig *rig)
{
    for (int i = 0; i < 4; i++)
        loop_rig_apply_settings(rig);
}

static void a_lost_frame_is_counted_once(void **state)
{
    struct loop_rig *rig = loop_small_start_closed(loop_small_prepare(state));
    const struct scene_frame *frame = rig->frames[0];
    rig->camera.number = 500;
    loop_rig_answer(rig, frame);
    assert_counts(rig, 1, 0, 0);
    rig->camera.number += 3;
    loop_rig_answer(rig, frame);
    assert_counts(rig, 2, 3, 0);
    loop_rig_play(rig, (struct cue){frame, .result = AORTC_READ_DAMAGED});
    assert_counts(rig, 2, 4, 0);
    rig->camera.number += 1;
    loop_rig_answer(rig, frame);
    assert_counts(rig, 3, 5, 0);
    loop_rig_play(rig, (struct cue){frame, .result = AORTC_READ_LOST});
    rig->camera.number = 1; /* the camera was unplugged between frames, and starts again */
    loop_rig_answer(rig, frame);
    assert_counts(rig, 4, 5, 0);
    loop_rig_play(rig, (struct cue){frame, .result = AORTC_READ_LOST});
    rig->camera.number = 40000; /* or with any other number */
    loop_rig_answer(rig, frame);
    assert_counts(rig, 5, 5, 0);
}

static void a_time_from_another_clock_is_replaced(void **state)
{
    struct loop_rig *rig = loop_small_start_closed(loop_small_prepare(state));
    const int64_t wrong_ns[] = {time(NULL) * NS_PER_S, INT64_MAX, INT64_MIN, -1,
                                clock_now_ns() - 2 * CAMERA_LONGEST_WAIT_NS};
    for (size_t i = 0; i < COUNT_OF(wrong_ns); i++) {
        int64_t before_ns = clock_now_ns();
        rig->camera.time_ns = wrong_ns[i];
        int64_t pixel_ns = loop_rig_answer(rig, rig->frames[0])->pixel_ns;
        assert_in_range(pixel_ns, before_ns, clock_now_ns());
    }
    rig->camera.time_ns = clock_now_ns();
    assert_int_equal(loop_rig_answer(rig, rig->frames[0])->pixel_ns, rig->camera.time_ns);
}

static void a_late_loop_skips_to_the_newest_frame(void **state)
{
    struct loop_rig *rig = loop_small_start_closed(loop_small_prepare(state));
    rig->mirror.stalled = true;
    loop_rig_send(rig, rig->frames[0], 1);
    loop_rig_await(rig->mirror.calls == 1);
    for (int i = 0; i < 6; i++)
        loop_rig_send(rig, rig->frames[i % PIXEL_FORMATS], 2);
    rig->mirror.stalled = false;
    assert_int_equal(loop_rig_record(rig, 1)->frame, 7);
    assert_counts(rig, 2, 0, 5);
    double correction[ACTUATORS] = {0};
    loop_rig_integrate(rig, correction, rig->frames[0], &rig->spec.settings);
    loop_rig_integrate(rig, correction, rig->frames[1], &rig->spec.settings);
    assert_last_command(rig, rig->flat, correction);
}

static void an_abandoned_frame_leaves_no_trace(void **state)
{
    struct loop_rig *rig = loop_small_start_closed(loop_small_prepare(state));
    double correction[ACTUATORS] = {0};
    for (int rows = 4; rows <= HEIGHT; rows += 4) {
        const struct scene_frame *frame = rig->frames[rows / 4 % PIXEL_FORMATS];
        loop_rig_play(rig, (struct cue){frame, rows, rows, .result = AORTC_READ_TIMEOUT});
        let_output_catch_up(rig);
        loop_rig_play(rig, (struct cue){frame, .result = AORTC_READ_DAMAGED});
        assert_answered(rig, rig->frames[(rows / 4 + 1) % PIXEL_FORMATS], correction);
    }
    assert_counts(rig, 5, 5, 0);
    assert_int_equal(rig->mirror.calls, 5);
}

static void a_camera_that_returns_finds_the_loop_no_longer_closed(void **state)
{
    struct loop_rig *rig = loop_small_start_closed(loop_small_prepare(state));
    loop_rig_play(rig, (struct cue){rig->frames[0], 8, 8, .result = AORTC_READ_TIMEOUT});
    let_output_catch_up(rig);
    loop_rig_play(rig, (struct cue){rig->frames[0], .result = AORTC_READ_LOST});
    loop_rig_answer(rig, rig->frames[1]);
    assert_counts(rig, 1, 1, 0);
    struct loop_status status;
    loop_status(rig->loop, &status);
    assert_int_equal(status.state, STATE_FAULT);
    assert_contains(status.fault, "has come back");
    assert_int_equal(rig->mirror.calls, 0);

    struct error error;
    assert_succeeds(loop_request(rig->loop, LOOP_RESET, &error), error);
    assert_succeeds(loop_request(rig->loop, LOOP_CLOSE, &error), error);
    assert_answered(rig, rig->frames[1], (double[ACTUATORS]){0});
}

static void no_command_goes_before_the_frame_is_whole(void **state)
{
    struct loop_rig *rig = loop_small_start_closed(loop_small_prepare(state));
    loop_rig_play(rig, (struct cue){rig->frames[1], 16, 16, .result = AORTC_READ_TIMEOUT});
    let_output_catch_up(rig);
    assert_int_equal(rig->mirror.calls, 0);
    assert_answered(rig, rig->frames[1], (double[ACTUATORS]){0});
}

static void impossible_rows_and_formats_do_no_harm(void **state)
{
    struct loop_rig *rig = loop_small_start_closed(loop_small_prepare(state));
    const struct scene_frame *frame = rig->frames[2];
    double correction[ACTUATORS] = {0};
    const int claims[] = {-1, INT_MIN, HEIGHT + 1, 1 << 16, INT_MAX};
    for (size_t i = 0; i < COUNT_OF(claims); i++) {
        loop_rig_play(rig, (struct cue){frame, HEIGHT, claims[i], .result = AORTC_READ_TIMEOUT});
        loop_rig_play(rig, (struct cue){frame, HEIGHT, 1, .result = AORTC_READ_TIMEOUT});
        assert_answered(rig, frame, correction);
    }
    const int formats[] = {-1, PIXEL_FORMATS + 1, 1 << 16 | PIXEL_F32};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        loop_rig_play(rig, (struct cue){frame, HEIGHT, HEIGHT, formats[i], AORTC_READ_FRAME});
        assert_answered(rig, frame, correction);
    }
    assert_counts(rig, COUNT_OF(claims) + COUNT_OF(formats), COUNT_OF(formats), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        loop_rig_test(a_lost_frame_is_counted_once, "cpu"),
        loop_rig_test(a_time_from_another_clock_is_replaced, "cpu"),
        loop_rig_test(a_late_loop_skips_to_the_newest_frame, "cpu"),
        loop_rig_test(an_abandoned_frame_leaves_no_trace, "cpu"),
        loop_rig_test(a_camera_that_returns_finds_the_loop_no_longer_closed, "cpu"),
        loop_rig_test(no_command_goes_before_the_frame_is_whole, "cpu"),
        loop_rig_test(impossible_rows_and_formats_do_no_harm, "cpu"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
