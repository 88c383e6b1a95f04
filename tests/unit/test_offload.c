/* Offloading between frames: of large mirrors, and in a closed loop under each law. */
#include "base/core/random.h"
#include "rtc/laws/upload.h"
#include "rtc/loop/offload.h"
#include "tests/support/guard_rig.h"

#include <stdlib.h>

/* Its matrix has 73,728 values, of which 86 rows fit into a frame. */
enum { GIVER = 768, RECEIVER = 96, ALL = GIVER + RECEIVER, SHARE = GIVER / RECEIVER, ROWS = 86 };

struct bench {
    struct engine *engine;
    struct law_upload upload;
    struct law law;
    struct offload *offload;
    float bias[ALL];
};

static void start(struct bench *bench, const struct law_spec *law, const float *matrix,
                  const struct offload_spec *offload)
{
    static const struct box boxes[] = {{0, 0, 2, 2}, {2, 0, 2, 2}};
    int actuators = offload->actuators;
    struct engine_spec engine = {"cpu",          .width = 4,     .height = 2,
                                 .boxes = boxes, .box_count = 2, .actuators = actuators};
    struct error error;
    assert_succeeds(bench->engine = engine_create(&engine, &error), error);
    assert_succeeds(upload_law(&bench->upload, &(struct law_upload){0},
                               &(struct law_target){bench->engine, actuators, 4, false}, law,
                               matrix, ALL_NEW, &error),
                    error);
    assert_succeeds(law_init(&bench->law, actuators, bench->engine, &error), error);
    assert_succeeds(offload_create(&bench->offload, offload, &error), error);
    design_tune(bench->upload.design, 0, 0.5F, 0);
    law_configure(&bench->law, (struct law_setting){bench->upload.design, 0, 0.5F, 0}, bench->bias,
                  (struct disturbance){0});
}

static void finish(struct bench *bench)
{
    free(bench->offload);
    law_free(&bench->law);
    upload_free(&bench->upload, NULL);
    engine_destroy(bench->engine);
}

/* Each of the receiver's actuators does what SHARE of the giver's do together. */
static void start_large(struct bench *bench, bool derived)
{
    static float matrix[RECEIVER][GIVER], interaction[GIVER][ALL];
    for (int i = 0; i < GIVER; i++) {
        matrix[i / SHARE][i] = 1.0F / SHARE;
        interaction[i][i] = interaction[i][GIVER + i / SHARE] = 1;
    }
    struct offload_route route = {
        0, {0, GIVER}, {GIVER, RECEIVER}, derived ? NULL : *matrix, false};
    start(bench, &(struct law_spec){0}, NULL,
          &(struct offload_spec){1, {route}, GIVER, ALL, *interaction});
}

/* As if no limit held anything back. Returns how many of the receiver's actuators moved. */
static int offload_freely(struct bench *bench, float rate)
{
    const float *correction = bench->law.core.correction;
    float before[ALL];
    memcpy(before, correction, sizeof before);
    offload_step(bench->offload, &rate, &bench->law, before);
    int moved = 0;
    for (int i = GIVER; i < ALL; i++)
        moved += correction[i] != before[i];
    return moved;
}

static void test_a_large_matrix_takes_its_rows_in_turns_at_the_same_mean_rate(void **state)
{
    (void)state;
    for (int derived = 0; derived < 2; derived++) {
        struct bench bench = {0};
        start_large(&bench, derived);
        float *correction = bench.law.core.correction, wavefront[GIVER];
        struct random random = {1};
        for (int i = 0; i < GIVER; i++)
            correction[i] = wavefront[i] = (float)random_uniform(&random, 0.5, 1);
        for (int frame = 0; frame < RECEIVER; frame++) /* so each row has ROWS turns */
            assert_int_equal(offload_freely(&bench, 0.01F), ROWS);
        for (int row = 0; row < RECEIVER; row++) {
            double mean = 0;
            for (int i = row * SHARE; i < (row + 1) * SHARE; i++) {
                mean += wavefront[i] / SHARE;
                assert_near(correction[i] + correction[GIVER + row], wavefront[i], 1e-3);
            }
            assert_near(correction[GIVER + row] / mean, 1 - pow(0.99, RECEIVER), 2e-3);
        }
        finish(&bench);
    }
}

/* The receiver does not quite make the shape that the offload matrix takes it for. */
static void test_every_law_corrects_what_a_poor_matrix_changes(void **state)
{
    (void)state;
    static const float interaction[4][4] = {{1, 0, 0, 1.3F}, {0, 1, 0, 0.8F}, {0, 0, 1, 0.1F}};
    static const float matrix[4][4] = {{1}, {0, 1}, {0, 0, 1}},
                       modes[4][3] = {{1}, {1, 1}, {0, 0, 1}};
    static const float transfer[] = {0.5F, 0.5F, 0}, air[4] = {0.4F, 0.2F, -0.1F}, rate = 0.05F;
    for (enum law_kind kind = 0; kind < LAW_KINDS; kind++) {
        struct bench bench = {0};
        start(&bench,
              &(struct law_spec){.kind = kind,
                                 .modes = *modes,
                                 .mode_count = 3,
                                 .has_delay = true,
                                 .delay = 1,
                                 .interaction = *interaction},
              *matrix,
              &(struct offload_spec){1, {{0, {0, 3}, {3, 1}, transfer, false}}, .actuators = 4});
        struct guard_rig *rig = guard_rig_create(1, 4);
        guard_rig_start(rig);
        float residual[4] = {0};
        for (uint64_t frame = 1; frame <= 400; frame++) {
            const float *command = guard_command(rig->guard);
            for (int i = 0; i < 3; i++)
                residual[i] = air[i] + command[i] + interaction[i][3] * command[3];
            assert_true(law_prepare(&bench.law));
            law_begin_frame(&bench.law, frame);
            guard_send(rig->guard, law_demand(&bench.law, residual), frame);
            assert_true(law_advance(&bench.law, residual, rig->guard));
            offload_step(bench.offload, &rate, &bench.law, guard_command(rig->guard));
        }
        assert_near(guard_command(rig->guard)[3], -0.6 / 2.1, 1e-4);
        for (int i = 0; i < 3; i++)
            assert_near(residual[i], 0, 1e-4);
        guard_rig_destroy(rig);
        finish(&bench);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_large_matrix_takes_its_rows_in_turns_at_the_same_mean_rate),
        cmocka_unit_test(test_every_law_corrects_what_a_poor_matrix_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
