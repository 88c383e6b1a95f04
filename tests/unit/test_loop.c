/* The loop on the cpu engine, through its public header. */
#include "base/common.h"
#include "tests/support/loop_churn.h"

#include <errno.h>
#include <limits.h>

#define HEIGHT 20 /* the boxes end at row 16 */
#define ACTUATORS 11
#define STEP 0.0625

static const double no_correction[ACTUATORS];

static struct loop_rig *prepare(void **state)
{
    loop_rig_prepare(*state, layout_grid(32, HEIGHT, 8, ACTUATORS));
    return *state;
}

static struct loop_rig *start_closed(struct loop_rig *rig)
{
    loop_rig_start(rig);
    loop_rig_request(rig, LOOP_CLOSE);
    return rig;
}

static void assert_state_after(struct loop_rig *rig, enum loop_request request, enum state state)
{
    loop_rig_request(rig, request);
    assert_int_equal(loop_rig_status(rig).state, state);
}

static void assert_refused(struct loop_rig *rig, enum loop_request request, const char *why)
{
    enum state before = loop_rig_status(rig).state;
    struct error error;
    assert_false(loop_request(rig->loop, request, &error));
    assert_contains(error.text, why);
    assert_int_equal(loop_rig_status(rig).state, before);
}

static void assert_counts(struct loop_rig *rig, uint64_t used, uint64_t lost, uint64_t skipped)
{
    struct loop_status status = loop_rig_status(rig);
    assert_int_equal(status.frames, used);
    assert_int_equal(status.frames_lost, lost);
    assert_int_equal(status.frames_skipped, skipped);
}

static void assert_last_command(struct loop_rig *rig, const float *shape, const double *correction)
{
    const float *command = loop_rig_command(rig, rig->mirror.commands - 1);
    for (int i = 0; i < ACTUATORS; i++)
        assert_near(command[i], shape[i] + correction[i], 1e-5);
}

static void assert_steps_within_limit(struct loop_rig *rig, const float *start)
{
    const float *before = start;
    for (uint64_t index = 0; index < rig->mirror.commands; index++) {
        const float *command = loop_rig_command(rig, index);
        for (int i = 0; i < ACTUATORS; i++)
            assert_near(command[i], before[i], STEP);
        before = command;
    }
}

/* The frame gets one command, which is the flat and the correction. Only `closed` advances that. */
static void assert_answered(struct loop_rig *rig, const struct scene_frame *frame,
                            double *correction)
{
    uint64_t commands = rig->mirror.commands, number = rig->camera.number;
    const struct telemetry_record *record = loop_rig_answer(rig, frame);
    if (record->state == STATE_CLOSED)
        loop_rig_integrate(rig, correction, frame, &rig->spec.settings);
    assert_int_equal(record->state, loop_rig_status(rig).state);
    assert_int_equal(record->frame, number);
    assert_true(record->sent);
    assert_true(scene_slope_error(rig->scene, frame, record->values) <= SLOPE_TOLERANCE_PX);
    assert_int_equal(rig->mirror.commands, commands + 1);
    assert_int_equal(rig->mirror.frames[commands], number);
    assert_last_command(rig, rig->flat, correction);
}

/* Each change takes the output thread once round its loop, in which it claims or works. */
static void let_output_catch_up(struct loop_rig *rig)
{
    for (int i = 0; i < 4; i++)
        loop_rig_apply_settings(rig);
}

static void set_shape(struct loop_rig *rig, enum loop_shape which, const float *shape)
{
    struct error error;
    assert_succeeds(loop_set_shape(rig->loop, which, shape, NULL, &error), error);
}

static void idle_measures_and_never_drives(void **state)
{
    struct loop_rig *rig = prepare(state);
    loop_rig_start(rig);
    const struct telemetry_record *record = loop_rig_answer(rig, rig->frames[1]);
    assert_int_equal(record->state, STATE_IDLE);
    assert_false(record->sent);
    assert_true(scene_slope_error(rig->scene, rig->frames[1], record->values) <=
                SLOPE_TOLERANCE_PX);
    assert_state_after(rig, LOOP_RESET, STATE_IDLE);
    assert_state_after(rig, LOOP_STOP, STATE_IDLE);
    assert_int_equal(rig->mirror.calls, 0);
}

static void requests_lead_to_their_states_or_say_why_not(void **state)
{
    struct loop_rig *rig = prepare(state);
    rig->spec.matrix = NULL;
    loop_rig_start(rig);
    assert_refused(rig, LOOP_HOLD, "no correction to hold");
    assert_refused(rig, LOOP_CLOSE, "no control matrix");
    assert_state_after(rig, LOOP_OPEN, STATE_OPEN);
    struct error error;
    assert_succeeds(loop_set_matrix(rig->loop, rig->scene->matrix, NULL, &error), error);
    assert_state_after(rig, LOOP_CLOSE, STATE_CLOSED);
    assert_state_after(rig, LOOP_HOLD, STATE_HOLD);
    assert_state_after(rig, LOOP_PARK_MIRROR, STATE_PARKED);
    assert_false(loop_rig_answer(rig, rig->frames[0])->sent);
    assert_refused(rig, LOOP_HOLD, "no correction to hold");
    assert_state_after(rig, LOOP_CLOSE, STATE_CLOSED);
    assert_state_after(rig, LOOP_RESET, STATE_PARKED);
    assert_state_after(rig, LOOP_STOP, STATE_PARKED);
    for (enum loop_request request = LOOP_OPEN; request <= LOOP_RESET; request++)
        assert_refused(rig, request, "stopping");
}

static void each_frame_gets_exactly_one_command(void **state)
{
    struct loop_rig *rig = start_closed(prepare(state));
    double correction[ACTUATORS] = {0};
    const enum loop_request requests[] = {LOOP_CLOSE, LOOP_HOLD, LOOP_CLOSE};
    for (size_t i = 0; i < COUNT_OF(requests) * PIXEL_FORMATS; i++) {
        loop_rig_request(rig, requests[i / PIXEL_FORMATS]);
        assert_answered(rig, rig->frames[i % PIXEL_FORMATS], correction);
    }
    assert_int_equal(loop_rig_status(rig).commands, COUNT_OF(requests) * PIXEL_FORMATS);

    /* Whether a frame or the clock takes the mirror to the flat, only frames move it after that. */
    loop_rig_request(rig, LOOP_OPEN);
    loop_rig_answer(rig, rig->frames[0]);
    memset(correction, 0, sizeof correction);
    assert_answered(rig, rig->frames[1], correction);
    loop_rig_request(rig, LOOP_CLOSE);
    assert_answered(rig, rig->frames[2], correction);
}

static void a_change_names_its_first_record_and_a_bad_one_changes_nothing(void **state)
{
    struct loop_rig *rig = start_closed(prepare(state));
    double correction[ACTUATORS] = {0};
    assert_answered(rig, rig->frames[0], correction);
    rig->spec.settings.gain = 0.7F;
    struct loop_change change = loop_rig_apply_settings(rig);
    assert_int_equal(change.record, 1);
    assert_int_equal(change.generation, rig->record->generation + 1);

    struct loop_settings settings = rig->spec.settings;
    settings.gain = NAN;
    struct error error;
    assert_false(loop_set_settings(rig->loop, &settings, NULL, &error));
    assert_false(
        loop_set_shape(rig->loop, LOOP_FLAT, (float[ACTUATORS]){[3] = 2e3F}, NULL, &error));
    assert_contains(error.text, "actuator 3");
    assert_false(loop_set_shape(rig->loop, LOOP_POKE, (float[ACTUATORS]){[5] = NAN}, NULL, &error));
    assert_contains(error.text, "actuator 5");
    assert_answered(rig, rig->frames[1], correction);
    assert_int_equal(rig->record->generation, change.generation);
}

static void a_lost_frame_is_counted_once(void **state)
{
    struct loop_rig *rig = start_closed(prepare(state));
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
}

static void a_late_loop_skips_to_the_newest_frame(void **state)
{
    struct loop_rig *rig = start_closed(prepare(state));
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
    struct loop_rig *rig = start_closed(prepare(state));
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
    struct loop_rig *rig = start_closed(prepare(state));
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
    struct loop_rig *rig = start_closed(prepare(state));
    loop_rig_play(rig, (struct cue){rig->frames[1], 16, 16, .result = AORTC_READ_TIMEOUT});
    let_output_catch_up(rig);
    assert_int_equal(rig->mirror.calls, 0);
    assert_answered(rig, rig->frames[1], (double[ACTUATORS]){0});
}

static void impossible_rows_and_formats_do_no_harm(void **state)
{
    struct loop_rig *rig = start_closed(prepare(state));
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

static void ramps_need_no_frames(void **state)
{
    struct loop_rig *rig = prepare(state);
    const float park[ACTUATORS] = {1}, flat[ACTUATORS] = {0, -0.5F};
    rig->spec.shapes[LOOP_PARK] = park;
    rig->spec.shapes[LOOP_FLAT] = flat;
    rig->spec.limits.max_step = STEP;
    const uint64_t steps = (uint64_t)(1 / STEP);
    loop_rig_start(rig);
    loop_rig_request(rig, LOOP_OPEN);
    loop_rig_await(rig->mirror.commands >= steps);
    assert_last_command(rig, flat, no_correction);
    loop_rig_request(rig, LOOP_STOP);
    assert_last_command(rig, park, no_correction);
    assert_int_equal(rig->mirror.commands, 2 * steps);
    assert_steps_within_limit(rig, park);
}

static void assert_latched_until_reset(struct loop_rig *rig, const char *cause)
{
    assert_state_after(rig, LOOP_PARK_MIRROR, STATE_FAULT);
    assert_false(loop_rig_answer(rig, rig->frames[0])->sent);
    for (enum loop_request request = LOOP_OPEN; request <= LOOP_HOLD; request++)
        assert_refused(rig, request, "there is a fault");
    struct loop_status status = loop_rig_status(rig);
    assert_contains(status.fault, cause);
    assert_state_after(rig, LOOP_RESET, STATE_PARKED);
    status = loop_rig_status(rig);
    assert_string_equal(status.fault, "");
    loop_rig_request(rig, LOOP_CLOSE);
    assert_answered(rig, rig->frames[0], (double[ACTUATORS]){0});
}

static void a_failed_send_latches_a_fault_and_parks(void **state)
{
    struct loop_rig *rig = start_closed(prepare(state));
    loop_rig_answer(rig, rig->frames[0]);
    rig->mirror.send_errno = EIO;
    assert_false(loop_rig_answer(rig, rig->frames[1])->sent);
    assert_int_equal(loop_rig_status(rig).state, STATE_FAULT);
    assert_refused(rig, LOOP_PARK_MIRROR, "not parked");
    assert_int_equal(loop_rig_status(rig).commands, 1);
    rig->mirror.send_errno = 0;
    loop_rig_await(rig->mirror.commands == 2);
    assert_last_command(rig, rig->flat, no_correction);
    assert_latched_until_reset(rig, strerror(EIO));
}

static void a_silent_camera_latches_a_fault_and_parks(void **state)
{
    struct loop_rig *rig = start_closed(prepare(state));
    loop_rig_answer(rig, rig->frames[0]);
    struct loop_settings patient = rig->spec.settings;
    rig->spec.settings.camera_timeout_ns = 20 * NS_PER_MS;
    loop_rig_apply_settings(rig);
    loop_rig_await(rig->mirror.commands == 2);
    assert_last_command(rig, rig->flat, no_correction);
    rig->spec.settings = patient;
    loop_rig_apply_settings(rig);
    assert_latched_until_reset(rig, "no whole frame for 20 ms");
}

/* With no gain and no leak, only the ramp could alter the correction. */
static void a_change_of_flat_never_alters_the_correction(void **state)
{
    struct loop_rig *rig = prepare(state);
    rig->spec.limits.max_step = STEP;
    rig->spec.settings.gain = 0.005F;
    start_closed(rig);
    double correction[ACTUATORS] = {0};
    for (int i = 0; i < 8; i++)
        assert_answered(rig, rig->frames[0], correction);
    rig->spec.settings.gain = rig->spec.settings.leak = 0;
    loop_rig_apply_settings(rig);
    const float flat[ACTUATORS] = {0.7F, -0.7F, 0.5F, -0.5F};
    set_shape(rig, LOOP_FLAT, flat);
    assert_true(loop_rig_answer(rig, rig->frames[1])->clipped >= 4);
    for (int i = 0; i < 16; i++)
        loop_rig_answer(rig, rig->frames[1]);
    assert_last_command(rig, flat, correction);
    assert_steps_within_limit(rig, rig->flat);
}

static void a_saturated_actuator_does_not_wind_up(void **state)
{
    struct loop_rig *rig = prepare(state);
    rig->spec.limits.min = -0.25;
    rig->spec.limits.max = 0.25;
    rig->spec.settings.gain = 100;
    rig->spec.settings.leak = 0;
    start_closed(rig);
    const struct scene_frame *frame = rig->frames[0];
    for (int i = 0; i < 3; i++)
        assert_int_equal(loop_rig_answer(rig, frame)->clipped, ACTUATORS);
    rig->spec.settings.gain = -0.01F;
    loop_rig_apply_settings(rig);
    loop_rig_answer(rig, frame);
    for (int i = 0; i < ACTUATORS; i++)
        assert_near(loop_rig_command(rig, 3)[i],
                    copysign(0.25, -frame->product[i]) + 0.01 * frame->product[i], 1e-4);
}

static void no_frame_mixes_generations(void **state)
{
    loop_churn_assert(*state, "lab", 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        loop_rig_test(idle_measures_and_never_drives, "cpu"),
        loop_rig_test(requests_lead_to_their_states_or_say_why_not, "cpu"),
        loop_rig_test(each_frame_gets_exactly_one_command, "cpu"),
        loop_rig_test(a_change_names_its_first_record_and_a_bad_one_changes_nothing, "cpu"),
        loop_rig_test(a_lost_frame_is_counted_once, "cpu"),
        loop_rig_test(a_late_loop_skips_to_the_newest_frame, "cpu"),
        loop_rig_test(an_abandoned_frame_leaves_no_trace, "cpu"),
        loop_rig_test(a_camera_that_returns_finds_the_loop_no_longer_closed, "cpu"),
        loop_rig_test(no_command_goes_before_the_frame_is_whole, "cpu"),
        loop_rig_test(impossible_rows_and_formats_do_no_harm, "cpu"),
        loop_rig_test(ramps_need_no_frames, "cpu"),
        loop_rig_test(a_failed_send_latches_a_fault_and_parks, "cpu"),
        loop_rig_test(a_silent_camera_latches_a_fault_and_parks, "cpu"),
        loop_rig_test(a_change_of_flat_never_alters_the_correction, "cpu"),
        loop_rig_test(a_saturated_actuator_does_not_wind_up, "cpu"),
        loop_rig_test(no_frame_mixes_generations, "cpu"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
