/* The loop's states, changes and ramps, on the cpu engine, through its public header. */
#include "base/core/common.h"
#include "tests/support/loop_churn.h"
#include "tests/support/loop_small.h"

#include <errno.h>

#define STEP 0.0625

static const double no_correction[ACTUATORS];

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

static void set_shape(struct loop_rig *rig, enum loop_shape which, const float *shape)
{
    struct error error;
    assert_succeeds(loop_set_shape(rig->loop, which, shape, NULL, &error), error);
}

static void idle_measures_and_never_drives(void **state)
{
    struct loop_rig *rig = loop_small_prepare(state);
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
    struct loop_rig *rig = loop_small_prepare(state);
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
    struct loop_rig *rig = loop_small_start_closed(loop_small_prepare(state));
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
    struct loop_rig *rig = loop_small_start_closed(loop_small_prepare(state));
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

static void gains_are_not_folded_into_a_matrix_that_is_missing(void **state)
{
    struct loop_rig *rig = loop_small_start_closed(loop_small_prepare(state));
    struct law_spec law = {.actuator_gains = (float[ACTUATORS]){1, 2}};
    struct error error;
    assert_false(loop_set_law(rig->loop, &law, NULL, 0, NULL, &error));
    assert_contains(error.text, "needs the control matrix");
    assert_answered(rig, rig->frames[0], (double[ACTUATORS]){0});
}

static void ramps_need_no_frames(void **state)
{
    struct loop_rig *rig = loop_small_prepare(state);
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
    for (enum loop_request request = LOOP_OPEN; request <= LOOP_HOLD; request++) {
        assert_refused(rig, request, "there is a fault");
        assert_refused(rig, request, cause);
    }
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
    struct loop_rig *rig = loop_small_start_closed(loop_small_prepare(state));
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
    struct loop_rig *rig = loop_small_start_closed(loop_small_prepare(state));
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
    struct loop_rig *rig = loop_small_prepare(state);
    rig->spec.limits.max_step = STEP;
    rig->spec.settings.gain = 0.005F;
    loop_small_start_closed(rig);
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
    struct loop_rig *rig = loop_small_prepare(state);
    rig->spec.limits.min = -0.25;
    rig->spec.limits.max = 0.25;
    rig->spec.settings.gain = 100;
    rig->spec.settings.leak = 0;
    loop_small_start_closed(rig);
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
        loop_rig_test(gains_are_not_folded_into_a_matrix_that_is_missing, "cpu"),
        loop_rig_test(ramps_need_no_frames, "cpu"),
        loop_rig_test(a_failed_send_latches_a_fault_and_parks, "cpu"),
        loop_rig_test(a_silent_camera_latches_a_fault_and_parks, "cpu"),
        loop_rig_test(a_change_of_flat_never_alters_the_correction, "cpu"),
        loop_rig_test(a_saturated_actuator_does_not_wind_up, "cpu"),
        loop_rig_test(no_frame_mixes_generations, "cpu"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
