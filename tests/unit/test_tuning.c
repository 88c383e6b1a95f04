/* One mode, one actuator and one slope, under a plain integrator that is simulated here. */
#include "ao/control/stability.h"
#include "ao/control/tuning.h"
#include "base/core/common.h"
#include "base/core/random.h"
#include "tests/support/test.h"

#define FRAMES 20000
#define RATE_HZ 1000
#define BIAS 3

struct sky {
    int delay;
    double memory, drive; /* x[n] = memory x[n-1] + drive w[n] */
    double noise, still;
    double line_hz; /* of amplitude 1, unless 0 */
    double blind;   /* the part of a command that the matrix does not measure */
    double lost;    /* of the frames */
    bool clipped;
};

static struct {
    struct modal_model model;
    struct series series;
    struct tuning tuning;
    double open[FRAMES];
} bench;

static int tidy(void **state)
{
    (void)state;
    tuning_free(&bench.tuning);
    series_free(&bench.series);
    modal_model_free(&bench.model);
    return 0;
}

static struct array scalar(float *value)
{
    return (struct array){2, {1, 1}, value, PIXEL_F32};
}

static void observe(struct sky sky)
{
    struct error error;
    float one = 1, reach = (float)(1 - sky.blind), bias = BIAS;
    const struct array modes = scalar(&one), matrix = scalar(&reach);
    tidy(NULL);
    assert_true(modal_model_make(&bench.model, &modes, &matrix, &modes, &error));
    assert_true(series_create(&bench.series, &bench.model, sky.delay, &bias, FRAMES, &error));
    struct random random = {1};
    double air = 0, sent[8] = {0};
    for (uint64_t frame = 0, index = 0; frame < FRAMES; frame++) {
        air = sky.memory * air + sky.drive * random_uniform(&random, -sqrt(3), sqrt(3));
        bench.open[frame] = air + sky.still + sin(2 * M_PI * sky.line_hz / RATE_HZ * frame) +
                            sky.noise * random_uniform(&random, -sqrt(3), sqrt(3));
        double slope = bench.open[frame] + sent[sky.delay - 1];
        memmove(sent + 1, sent, sizeof sent - sizeof *sent);
        if (random_uniform(&random, 0, 1) < sky.lost && frame > 10)
            continue;
        sent[0] = 0.99 * sent[0] - 0.3 * reach * slope;
        const float values[] = {(float)slope, (float)(sent[0] + BIAS)};
        series_add(&bench.series, (struct series_frame){index++, frame, values, sky.clipped, NULL});
    }
    series_project(&bench.series);
}

static struct tuning_request usual(enum law_kind kind, int delay)
{
    return (struct tuning_request){
        {kind, .frame_rate_hz = RATE_HZ, .has_delay = true, .delay = delay},
        .gain = 0.3,
        .leak = 0.01,
        .margin_db = 6,
        .gains = true,
        .leaks = true};
}

static void tune(struct tuning_request request)
{
    struct error error;
    tuning_free(&bench.tuning);
    bench.tuning = (struct tuning){0};
    assert_true(tuning_check_series(&bench.series, &error));
    assert_true(tuning_make(&bench.tuning, &request, &bench.series, &error));
}

static double gain(void)
{
    require(bench.tuning.mode_gains.values, "no gains");
    return 0.3 * bench.tuning.mode_gains.values[0];
}

static double leak(void)
{
    require(bench.tuning.mode_leaks.values, "no leaks");
    return bench.tuning.mode_leaks.values[0];
}

static void the_open_loop_is_recovered_through_lost_frames(void **state)
{
    (void)state;
    observe((struct sky){3, 0.99, 0.1, .noise = 0.2, .lost = 0.05});
    series_keep(&bench.series, 1000);
    struct mode_series series = series_of_mode(&bench.series, 0);
    assert_int_equal(series.uses[0], FRAME_FIRST);
    assert_in_range(series_counted(&bench.series), 880, 940);
    for (int i = 0; i < series.frames; i++)
        if (series.uses[i] == FRAME_COUNTED)
            assert_near(series.open[i], bench.open[FRAMES - 1000 + i], 1e-5);
}

static void the_running_loop_is_forecast_as_it_was_measured(void **state)
{
    (void)state;
    observe((struct sky){2, 0.99, 0.1, .noise = 0.2, .lost = 0.05});
    tune(usual(LAW_INTEGRATOR, 2));
    assert_near(bench.tuning.power_now / series_power(&bench.series), 1, 1e-4);
}

/* For this motion and a delay of 1, a leaky integrator can be Kalman's filter. */
static void gain_and_leak_are_kalmans(void **state)
{
    (void)state;
    const double memory = 0.93, drive = 0.5;
    double error = 1;
    for (int i = 0; i < 1000; i++)
        error = memory * memory * error / (error + 1) + drive * drive;
    observe((struct sky){1, memory, drive, .noise = 1});
    for (enum law_kind kind = 0; kind < LAW_KINDS; kind++) {
        tune(usual(kind, 1));
        assert_near(gain(), memory * error / (error + 1), 0.02);
        assert_near(leak(), 1 - memory, 0.025);
        assert_near(bench.tuning.power_tuned, 1 + error, 0.03);
    }
}

static void slow_motion_gets_a_low_leak_and_all_the_gain_that_the_margin_allows(void **state)
{
    (void)state;
    observe((struct sky){2, 0.9999, 0.01, .still = 5});
    tune(usual(LAW_INTEGRATOR, 2));
    assert_near(leak(), 0.001, 1e-6);
    assert_near(gain(), stability_integrator_limit(2.2, 0.001) / pow(10, 6 / 20.0), 1e-4);
    assert_int_equal(bench.tuning.at_margin, 1);
}

static void nothing_is_left_to_wind_up(void **state)
{
    (void)state;
    observe((struct sky){2, .noise = 0.01, .still = 5, .clipped = true});
    tune(usual(LAW_INTEGRATOR, 2));
    assert_near(leak(), 0.01, 1e-6);
    const double blind[] = {0.6, 0.8, 0.99}, least[] = {0.01, 0.025, 0.1};
    for (size_t i = 0; i < COUNT_OF(blind); i++) {
        observe((struct sky){2, .noise = 0.01, .still = 5, .blind = blind[i]});
        tune(usual(LAW_INTEGRATOR, 2));
        assert_near(leak(), least[i], 1e-6);
    }
}

static void a_saturated_sensor_gets_a_leak_and_may_regain_its_gain(void **state)
{
    (void)state;
    observe((struct sky){2, 0.9999, 0.01, .still = 5});
    struct tuning_request request = usual(LAW_INTEGRATOR, 2);
    request.law.optical_gains = &(float){0.8F};
    tune(request);
    assert_near(leak(), 0.001, 1e-6);
    assert_near(gain(), stability_integrator_limit(2.2, 0.001) / pow(10, 6 / 20.0), 1e-4);
    request.has_offsets = true;
    tune(request);
    assert_near(leak(), 0.0325, 1e-6);
    request.has_offsets = false;
    request.law.optical_gains = &(float){0.3F};
    tune(request);
    assert_near(leak(), 0.26, 1e-6);
    assert_near(gain(), stability_integrator_limit(2, 0.26) * 0.3, 1e-4);
    assert_true(bench.tuning.unsafe_now && !bench.tuning.unsafe_tuned);
}

/* The line alone would call for the least gain, since the loop amplifies it. */
static void a_notch_is_reckoned_with(void **state)
{
    (void)state;
    observe((struct sky){2, 0.999, 0.05, .line_hz = 110});
    for (enum law_kind kind = LAW_IIR; kind <= LAW_POL; kind++) {
        struct tuning_request request = usual(kind, 2);
        tune(request);
        double plain_gain = gain(), plain_power = bench.tuning.power_tuned;
        request.law.notch_count = 1;
        request.law.notches[0] = (struct law_notch){110, 4, 30};
        tune(request);
        assert_true(gain() > 0.3 && bench.tuning.power_tuned < plain_power / 20);
        assert_true(kind == LAW_POL || plain_gain < 0.1);
    }
}

static void a_filter_of_twice_the_gain_gets_half(void **state)
{
    (void)state;
    observe((struct sky){2, 0.99, 0.1, .noise = 0.5});
    struct tuning_request request = usual(LAW_IIR, 2);
    request.leaks = false;
    tune(request);
    double plain = gain();
    request.leaks = true;
    request.law.numerator = (struct law_polynomial){1, {2}};
    request.law.denominator = (struct law_polynomial){2, {1, -0.99}};
    tune(request);
    assert_near(gain(), plain / 2, 1e-3);
    assert_null(bench.tuning.mode_leaks.values);
}

static void a_line_is_predicted_and_noise_is_not(void **state)
{
    (void)state;
    struct tuning_request request = usual(LAW_INTEGRATOR, 2);
    request.taps = 8;
    request.margin_db = 3;
    observe((struct sky){2, .noise = 0.03, .line_hz = 30});
    tune(request);
    require(bench.tuning.filter.values, "no filter");
    double sum = 0;
    for (int i = 0; i < request.taps; i++)
        sum += bench.tuning.filter.values[i];
    assert_near(sum, 1, 1e-5);
    assert_true(bench.tuning.predicted && bench.tuning.power_tuned < bench.tuning.power_now / 20);

    double forecast = bench.tuning.power_tuned;
    float section[16];
    memcpy(section, bench.tuning.filter.values, sizeof section);
    request = (struct tuning_request){usual(LAW_POL, 2).law, gain(), leak(), .margin_db = 3};
    request.law.filter = (struct law_filter){section, 1, 1, 8};
    tune(request);
    assert_near(bench.tuning.power_now / forecast, 1, 0.02);
    assert_int_equal(bench.tuning.unsafe_now, 0);

    observe((struct sky){2, .noise = 1});
    request = usual(LAW_POL, 2);
    request.taps = 8;
    tune(request);
    assert_near(bench.tuning.power_tuned, 1, 0.03);
}

static double power_predicted_at(double fixed_gain)
{
    struct tuning_request request = {usual(LAW_POL, 2).law, fixed_gain, 0.001, .margin_db = 3,
                                     .taps = 8};
    request.law.notch_count = 1;
    request.law.notches[0] = (struct law_notch){83, 4, 30};
    tune(request);
    require(bench.tuning.filter.values, "no filter");
    float section[16];
    memcpy(section, bench.tuning.filter.values, sizeof section);
    request.taps = 0;
    request.law.filter = (struct law_filter){section, 1, 1, 8};
    tune(request);
    assert_int_equal(bench.tuning.unsafe_now, 0);
    return bench.tuning.power_now;
}

static void a_gain_that_was_left_low_beside_a_notch_is_made_up_for(void **state)
{
    (void)state;
    observe((struct sky){2, 0.999, 0.1, .noise = 0.01, .line_hz = 83});
    double best = power_predicted_at(0.999);
    assert_true(power_predicted_at(0.5) < 1.1 * best);
    assert_true(power_predicted_at(0.1) < 1.1 * best);
}

static bool predictor_outlasts_fading(float optical_gain)
{
    struct tuning_request request = usual(LAW_POL, 2);
    request.law.optical_gains = &optical_gain;
    request.taps = 8;
    request.margin_db = 3;
    tune(request);
    struct law_spec law = usual(LAW_POL, 2).law;
    law.filter = (struct law_filter){bench.tuning.filter.values, 1, 1, 8};
    struct filter filter = {0};
    assert_true(filter_create(&filter, &law, &(const char *){0}, &(struct error){0}));
    filter_tune(&filter, gain(), leak());
    bool holds = stability_holds(&filter, 0, gain(), (struct plant){0.02, 2});
    filter_free(&filter);
    return holds;
}

static void a_saturated_sensors_predictor_does_not_ring_without_it(void **state)
{
    (void)state;
    observe((struct sky){2, .noise = 0.03, .line_hz = 30});
    assert_false(predictor_outlasts_fading(1));
    assert_true(predictor_outlasts_fading(0.49F));
}

static double power_at(const struct mode_loop *loop, struct mode_setting setting)
{
    struct error error;
    struct trial_outcome outcome;
    assert_true(trials_try(loop, setting, NULL, &outcome, &error));
    return outcome.power;
}

static void filtering_ahead_changes_no_trial(void **state)
{
    (void)state;
    struct error error;
    const float section[] = {2, -1.2F, 0.1F, 1, -0.1F, 0};
    observe((struct sky){2, 0.99, 0.1, .noise = 0.2, .line_hz = 110, .lost = 0.05});
    for (int notches = 0; notches <= 1; notches++) {
        struct tuning_request request = usual(LAW_POL, 2);
        request.law.filter = (struct law_filter){section, 1, 1, 3};
        request.law.notch_count = notches;
        request.law.notches[0] = (struct law_notch){110, 4, 30};
        struct mode_loop plain = tuning_loop_of(&request, &request.law, &bench.series, 0);
        struct mode_loop ahead = plain;
        plain.margin = ahead.margin = 1;
        assert_true(trials_filter_ahead(&ahead, &error));
        assert_int_equal(ahead.filtered != NULL, !notches);
        const struct mode_setting settings[] = {{0.1, 0.001}, {0.7, 0.05}};
        for (size_t i = 0; i < COUNT_OF(settings); i++)
            assert_near(power_at(&ahead, settings[i]) / power_at(&plain, settings[i]), 1, 1e-12);
        free(ahead.filtered);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_open_loop_is_recovered_through_lost_frames),
        cmocka_unit_test(the_running_loop_is_forecast_as_it_was_measured),
        cmocka_unit_test(gain_and_leak_are_kalmans),
        cmocka_unit_test(slow_motion_gets_a_low_leak_and_all_the_gain_that_the_margin_allows),
        cmocka_unit_test(nothing_is_left_to_wind_up),
        cmocka_unit_test(a_saturated_sensor_gets_a_leak_and_may_regain_its_gain),
        cmocka_unit_test(a_notch_is_reckoned_with),
        cmocka_unit_test(a_filter_of_twice_the_gain_gets_half),
        cmocka_unit_test(filtering_ahead_changes_no_trial),
        cmocka_unit_test(a_line_is_predicted_and_noise_is_not),
        cmocka_unit_test(a_gain_that_was_left_low_beside_a_notch_is_made_up_for),
        cmocka_unit_test(a_saturated_sensors_predictor_does_not_ring_without_it),
    };
    return cmocka_run_group_tests(tests, NULL, tidy);
}
