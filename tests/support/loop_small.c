#include "tests/support/loop_small.h"

struct loop_rig *loop_small_prepare(void **state)
{
    loop_rig_prepare(*state, layout_grid(32, HEIGHT, 8, ACTUATORS));
    return *state;
}

struct loop_rig *loop_small_start_closed(struct loop_rig *rig)
{
    loop_rig_start(rig);
    loop_rig_request(rig, LOOP_CLOSE);
    return rig;
}

void assert_last_command(struct loop_rig *rig, const float *shape, const double *correction)
{
    const float *command = loop_rig_command(rig, rig->mirror.commands - 1);
    for (int i = 0; i < ACTUATORS; i++)
        assert_near(command[i], shape[i] + correction[i], 1e-5);
}

void assert_answered(struct loop_rig *rig, const struct scene_frame *frame, double *correction)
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
