/* The whole loop on each CUDA engine, with its parameters changing under it. */
#include "tests/support/loop_churn.h"

static void no_frame_mixes_generations_at_lab_size(void **state)
{
    loop_churn_assert(*state, "lab", 2000);
}

/* Here the matrix takes several steps, so the persistent kernel keeps part of it on chip. */
static void no_frame_mixes_generations_at_xao_size(void **state)
{
    loop_churn_assert(*state, "xao", 200);
}

static void a_law_has_memory_for_what_it_uses(void **state)
{
    enum { MODES = 8 };
    struct loop_rig *rig = *state;
    loop_rig_prepare(rig, layout_named("xao"));
    rig->spec.start_closed = true;
    loop_rig_start(rig);
    size_t actuators = rig->mirror.actuators, side_bytes = MODES * actuators * sizeof(float);
    float *modes = must_allocate(actuators * MODES, sizeof *modes);
    for (size_t i = 0; i < actuators; i++)
        modes[i * MODES + i % MODES] = 1;
    const struct law_spec laws[] = {{.kind = LAW_MODAL, .modes = modes, .mode_count = MODES}, {0}};
    const size_t *bytes = &loop_engine(rig->loop)->device_bytes, bare = *bytes;
    assert_true(bare < sizeof(float) * actuators * (2UL * rig->scene->slope_count + 6 * actuators));
    for (int turn = 0; turn < 6; turn++) {
        bool modal = turn % 3 < 2;
        struct error error;
        assert_succeeds(loop_set_law(rig->loop, &laws[!modal], rig->scene->matrix, NEW_MODES,
                                     &(struct loop_change){0}, &error),
                        error);
        assert_int_equal((*bytes - bare) / side_bytes, modal ? 2 : 0);
        assert_int_equal(loop_rig_answer(rig, rig->frames[0])->state, STATE_CLOSED);
    }
    free(modes);
}

/* No GPU answers within a nanosecond, so to the loop it has hung. */
static void a_gpu_that_does_not_answer_trips(void **state)
{
    struct loop_rig *rig = *state;
    loop_rig_prepare(rig, layout_named("lab"));
    rig->spec.engine.timeout_ns = 1;
    loop_rig_start(rig);
    loop_rig_await(
        (loop_rig_send(rig, rig->frames[0], 1), loop_rig_status(rig).state == STATE_FAULT));
    struct loop_status status = loop_rig_status(rig);
    assert_contains(status.fault, "did not answer within compute.timeout_ms");
    loop_rig_request(rig, LOOP_PARK_MIRROR);
    assert_memory_equal(loop_rig_command(rig, 0), rig->flat, rig->mirror.actuators * sizeof(float));
}

static int run_on(char *engine)
{
    const struct CMUnitTest tests[] = {
        loop_rig_test(no_frame_mixes_generations_at_lab_size, engine),
        loop_rig_test(no_frame_mixes_generations_at_xao_size, engine),
        loop_rig_test(a_law_has_memory_for_what_it_uses, engine),
        loop_rig_test(a_gpu_that_does_not_answer_trips, engine),
    };
    return cmocka_run_group_tests_name(engine, tests, NULL, NULL);
}

int main(void)
{
    return run_on("cuda") + run_on("cuda-launch") > 0;
}
