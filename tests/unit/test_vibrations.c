/* A few modes, each its own actuator and slope, under a plain integrator that is simulated here. */
#include "ao/control/lines.h"
#include "ao/control/stability.h"
#include "ao/control/vibrations.h"
#include "base/core/common.h"
#include "tests/support/normal.h"
#include "tests/support/test.h"

#define MODES 20
#define FRAMES 1200
#define DELAY 2
#define LIFETIME 250

struct shake {
    int mode;
    double frequency, amplitude, drift;
};

struct sky {
    struct shake shakes[3];
    int gap; /* the frame before which some are lost, or 0 */
};

static struct {
    struct modal_model model;
    struct series series;
    struct tuning_request request;
    struct vibration_plan plan;
    struct array in_use;
    struct random random;
} bench;

static int set_up(void **state)
{
    (void)state;
    static float identity[MODES][MODES];
    for (int i = 0; i < MODES; i++)
        identity[i][i] = 1;
    const struct array one = {2, {MODES, MODES}, *identity, PIXEL_F32};
    bench.request = (struct tuning_request){
        {.mode_count = MODES, .has_delay = true, .delay = DELAY}, .gain = 0.4, .leak = 0.01};
    bench.random = (struct random){1};
    return !modal_model_make(&bench.model, &one, &one, &one, &(struct error){0});
}

static int tidy(void **state)
{
    (void)state;
    series_free(&bench.series);
    modal_model_free(&bench.model);
    array_free(&bench.plan.table);
    array_free(&bench.in_use);
    return 0;
}

/* Mode k has air of about 20 / (1 + k) rms, and a noise of 0.1. */
static void observe(struct sky sky)
{
    float bias[MODES] = {0}, values[2 * MODES] = {0}, older[MODES] = {0};
    double air[MODES] = {0}, speeds[MODES] = {0};
    series_free(&bench.series);
    assert_true(
        series_create(&bench.series, &bench.model, DELAY, bias, FRAMES, &(struct error){0}));
    for (uint64_t index = 0; index < FRAMES; index++) {
        uint64_t time = index + (sky.gap && index >= (uint64_t)sky.gap ? 105 : 0);
        for (int k = 0; k < MODES; k++) {
            speeds[k] = 0.98 * speeds[k] + 0.05 / (1 + k) * random_normal(&bench.random);
            air[k] = 0.99 * air[k] + speeds[k];
            values[k] = (float)(air[k] + 0.1 * random_normal(&bench.random) + older[k]);
        }
        for (const struct shake *each = sky.shakes; each < sky.shakes + 3; each++)
            values[each->mode] +=
                (float)(each->amplitude *
                        sin(2 * M_PI * time * (each->frequency + each->drift * time / 2)));
        for (int k = 0; k < MODES; k++) {
            older[k] = values[MODES + k];
            values[MODES + k] = 0.99F * older[k] - 0.4F * values[k];
        }
        series_add(&bench.series, (struct series_frame){index, time, .values = values});
    }
    series_project(&bench.series);
}

/* Makes a plan, and puts it into use. */
static int plan_for(struct sky sky)
{
    struct error error;
    observe(sky);
    bench.plan = (struct vibration_plan){0};
    assert_true(vibrations_plan(&bench.plan, &bench.request, &bench.series, LIFETIME, &error));
    array_free(&bench.in_use);
    bench.in_use = bench.plan.table;
    bench.plan.table = (struct array){0};
    assert_true(!bench.in_use.values || law_check_vibrations(&bench.in_use, &error));
    bench.request.law.vibrations = law_vibrations_of(&bench.in_use);
    for (int mode = 0; bench.in_use.values && mode < MODES; mode++)
        assert_true(stability_of_mode(&bench.request.law, mode, bench.request.gain, 0.01));
    return bench.plan.count;
}

static struct law_notch notch(int row, int mode)
{
    require(row < bench.request.law.vibrations.rows, "there is no row %d", row);
    return law_vibration_notch(&bench.request.law, row, mode);
}

static void air_and_noise_give_no_lines(void **state)
{
    (void)state;
    for (int round = 0; round < 10; round++) {
        assert_int_equal(plan_for((struct sky){0}), 0);
        assert_false(bench.plan.differs);
    }
}

static void lines_get_notches_in_their_own_modes_under_every_law(void **state)
{
    (void)state;
    for (enum law_kind kind = 0; kind < LAW_KINDS; kind++) {
        bench.request.law.kind = kind;
        assert_int_equal(plan_for((struct sky){
                             .shakes = {{0, 0.0473, 2, 0}, {1, 0.0473, 1, 0}, {2, 0.311, 1, 0}}}),
                         2);
        assert_near(bench.plan.frequencies[0], 0.0473, 2e-4);
        assert_near(bench.plan.frequencies[1], 0.311, 2e-4);
        for (int mode = 0; mode < MODES; mode++) {
            assert_int_equal(notch(0, mode).width_hz > 0, mode < 2);
            assert_int_equal(notch(1, mode).width_hz > 0, mode == 2);
        }
    }
}

static void a_line_in_a_high_order_is_the_winds(void **state)
{
    (void)state;
    assert_int_equal(plan_for((struct sky){.shakes = {{MODES - 1, 0.04, 3, 0}}}), 0);
}

static void a_drift_is_foreseen(void **state)
{
    (void)state;
    assert_int_equal(plan_for((struct sky){.shakes = {{0, 0.11, 1, 4e-6}}}), 1);
    assert_near(bench.plan.frequencies[0], 0.11 + 4e-6 * (FRAMES + LIFETIME / 2.0), 3e-4);
}

static void a_line_keeps_its_row_until_it_goes(void **state)
{
    (void)state;
    assert_int_equal(plan_for((struct sky){.shakes = {{0, 0.08, 2, 0}, {1, 0.2, 1, 0}}}), 2);
    assert_int_equal(plan_for((struct sky){.shakes = {{1, 0.203, 1, 0}, {0, 0.13, 3, 0}}}), 2);
    assert_true(notch(0, 0).frequency_hz == 0);
    assert_near(notch(1, 1).frequency_hz, 0.203, 2e-4);
    assert_near(notch(2, 0).frequency_hz, 0.13, 2e-4);
    assert_int_equal(plan_for((struct sky){0}), 0);
    assert_true(bench.plan.differs && !bench.in_use.values);
}

static void a_users_notch_keeps_its_line(void **state)
{
    (void)state;
    struct law_spec *law = &bench.request.law;
    law->kind = LAW_IIR;
    law->frame_rate_hz = 1000;
    law->notches[law->notch_count++] = (struct law_notch){81, 4, 30};
    assert_int_equal(plan_for((struct sky){.shakes = {{0, 0.08, 2, 0}}}), 1);
    assert_null(bench.in_use.values);
}

static void a_loop_without_margin_gets_no_notch(void **state)
{
    (void)state;
    bench.request.gain = 0.9;
    assert_int_equal(plan_for((struct sky){.shakes = {{0, 0.08, 2, 0}}}), 0);
    assert_int_equal(bench.plan.unsafe, 1);
}

static void no_spectrum_lies_across_a_gap(void **state)
{
    (void)state;
    observe((struct sky){.gap = FRAMES - 256});
    assert_int_equal(lines_count_spectra(&bench.series), 0);
    assert_int_equal(plan_for((struct sky){.shakes = {{0, 0.1, 2, 0}}, .gap = FRAMES - 600}), 1);
    assert_near(bench.plan.frequencies[0], 0.1, 1e-4);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tidy)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(air_and_noise_give_no_lines),
        TEST(lines_get_notches_in_their_own_modes_under_every_law),
        TEST(a_line_in_a_high_order_is_the_winds),
        TEST(a_drift_is_foreseen),
        TEST(a_line_keeps_its_row_until_it_goes),
        TEST(a_users_notch_keeps_its_line),
        TEST(a_loop_without_margin_gets_no_notch),
        TEST(no_spectrum_lies_across_a_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
