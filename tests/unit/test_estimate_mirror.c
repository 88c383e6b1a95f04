#include "ao/estimate/impulse_response.h"
#include "ao/estimate/interaction.h"
#include "ao/estimate/rejection.h"
#include "ao/modes/patterns.h"
#include "tests/support/normal.h"
#include "tests/support/test.h"

#define ACTUATORS 12
#define SLOPES 30
#define PERIOD 256

static struct error error;

/* A sensor that sees actuator i in its slopes 2 i and 2 i + 1. */
struct bench {
    double gain, noise;
    double range; /* of the sensor, beyond which it bends */
    double limit; /* of the first actuator's stroke */
    int dead;
    struct random random;
};

static double influence(const struct bench *bench, int actuator, int slope)
{
    return actuator == bench->dead || slope / 2 != actuator ? 0
           : slope % 2                                      ? -bench->gain
                                                            : bench->gain;
}

static bool respond(void *context, const struct matrix *patterns, double amplitude,
                    struct response *response, struct error *failure)
{
    struct bench *bench = context;
    if (!response_begin(response, patterns->rows, ACTUATORS, SLOPES, failure))
        return false;
    for (int row = 0; row < patterns->rows; row++) {
        double *command = matrix_row(&response->commands, row);
        for (int i = 0; i < ACTUATORS; i++)
            command[i] =
                matrix_row(patterns, row)[i] * (i ? amplitude : fmin(amplitude, bench->limit));
        for (int slope = 0; slope < SLOPES; slope++) {
            double sum = 0;
            for (int i = 0; i < ACTUATORS; i++)
                sum += influence(bench, i, slope) * command[i];
            matrix_row(&response->slopes, row)[slope] =
                bench->range * tanh(sum / bench->range) +
                bench->noise * random_normal(&bench->random);
            response->variance.values[slope] = pow(bench->noise, 2);
        }
    }
    return true;
}

static void hadamard_columns_are_orthogonal_at_any_size(void **state)
{
    (void)state;
    for (int columns = 1; columns < 100; columns += 7) {
        struct matrix patterns = {0}, gram = {0};
        assert_succeeds(patterns_hadamard(&patterns, columns + 10, columns, &error) &&
                            matrix_gram(&gram, &patterns, TRANSPOSED, &error),
                        error);
        assert_true(patterns.rows >= columns + 10);
        for (int i = 0; i < columns * columns; i++)
            assert_near(gram.values[i], i % (columns + 1) ? 0 : patterns.rows, 0);
        matrix_free(&patterns);
        matrix_free(&gram);
    }
}

static bool measure(struct bench *bench, struct interaction *fit)
{
    static const struct layout_mirror mirror = {.min = -1, .max = 1};
    *fit = (struct interaction){&mirror, .amplitude = {0.05}};
    return patterns_hadamard(&fit->patterns, 60, ACTUATORS, &error) &&
           respond(bench, &fit->patterns, 0.05, &fit->response, &error) &&
           interaction_fit(fit, &error);
}

static void an_interaction_matrix_is_true_where_clipped_and_zero_where_dead(void **state)
{
    (void)state;
    struct bench bench = {10, 0.02, 1e6, 0.02, .dead = 5, .random = {1}};
    struct interaction fit;
    assert_succeeds(measure(&bench, &fit), error);
    double signal = 0, misfit = 0;
    for (int i = 0; i < ACTUATORS; i++) {
        assert_int_equal(fit.clipped[i], i == 0);
        assert_int_equal(fit.dead[i], i == 5);
        for (int slope = 0; slope < SLOPES; slope++) {
            double value = matrix_row(&fit.columns, i)[slope], truth = influence(&bench, i, slope);
            assert_near(value, truth, i == 5 ? 0 : 0.5);
            signal += truth * truth;
            misfit += pow(value - truth, 2);
        }
    }
    assert_near(fit.snr / sqrt(signal / misfit), 1, 0.25);
    interaction_free(&fit);

    bench.gain = 0;
    assert_false(measure(&bench, &fit));
    assert_int_equal(fit.seen, 0);
    interaction_free(&fit);
}

static struct amplitude choose(struct bench bench, enum sensor_method method, double given)
{
    const struct system_layout layout = {{{.method = method}}, .sensor_count = 1};
    const struct amplitude_search search = {&layout, 2, INFINITY, given, respond, &bench};
    struct matrix patterns = {0};
    struct amplitude amplitude;
    assert_succeeds(patterns_hadamard(&patterns, 20, ACTUATORS, &error) &&
                        amplitude_choose(&search, &patterns, &amplitude, &error),
                    error);
    matrix_free(&patterns);
    return amplitude;
}

/* tanh(x) / x loses x^2 / 3 of the gain. */
static void the_amplitude_ends_where_the_sensor_bends(void **state)
{
    (void)state;
    for (int power = 1; power <= 3; power++) {
        double gain = pow(10, power);
        struct bench bench = {gain, 1e-4, 0.3, INFINITY, .dead = -1, .random = {1}};
        assert_near(choose(bench, SENSOR_CENTROID, 0).value * gain / 0.3, sqrt(3 * 0.03), 0.04);
        assert_near(choose(bench, SENSOR_PYRAMID_SLOPES, 0).value * gain / 0.3, sqrt(3 * 0.1),
                    0.15);
        assert_near(choose(bench, SENSOR_CENTROID, 0.6 / gain).linearity, tanh(2) / tanh(1) / 2,
                    0.01);
    }
}

static void the_amplitude_grows_with_the_noise_but_not_past_the_guard(void **state)
{
    (void)state;
    struct bench bench = {1, 1e-3, 1e6, INFINITY, .dead = -1, .random = {1}};
    assert_near(choose(bench, SENSOR_CENTROID, 0).value, 0.1, 1e-9);
    bench.noise = 0.1;
    assert_near(choose(bench, SENSOR_CENTROID, 0).value, 2 * AMPLITUDE_LARGEST, 1e-9);
    bench.limit = 0.02;
    assert_near(choose(bench, SENSOR_CENTROID, 0).value, 0.02, 1e-9);
}

static struct impulse_response fit_delay(double delay, double gain)
{
    enum { FRAMES = 100, LAGS = 19 };
    struct impulse_response response = {.lags = LAGS};
    struct random random = {1};
    double signs[FRAMES + LAGS], part = fmod(delay, 1);
    for (int i = 0; i < FRAMES + LAGS; i++)
        signs[i] = random_below(&random, 2) ? 1 : -1;
    assert_succeeds(impulse_response_reserve(&response, FRAMES, SLOPES, &error), error);
    for (int frame = 0; frame < FRAMES; frame++) {
        double *past = matrix_row(&response.commands, frame);
        for (int lag = 0; lag < LAGS; lag++)
            past[lag] = signs[frame + LAGS - lag];
        double seen = (1 - part) * past[(int)delay] + part * past[(int)delay + 1];
        for (int i = 0; i < SLOPES; i++)
            matrix_row(&response.slopes, frame)[i] =
                i + gain * cos(i) * seen + random_normal(&random);
    }
    assert_succeeds(impulse_response_fit(&response, &error), error);
    return response;
}

static void whole_and_fractional_delays_are_found(void **state)
{
    (void)state;
    const double delays[] = {1, 2.3, 3.8, 7, 15.5};
    for (size_t i = 0; i < COUNT_OF(delays); i++) {
        struct impulse_response response = fit_delay(delays[i], 20);
        struct delay found = impulse_response_delay(&response);
        assert_near(found.frames, delays[i], 0.01);
        assert_true(found.error > 0 && found.error < 0.02);
        assert_int_equal(found.lags.first, (int)floor(delays[i]));
        assert_int_equal(found.lags.last, (int)ceil(delays[i]));
        impulse_response_free(&response);
    }
}

static void noise_is_no_response(void **state)
{
    (void)state;
    struct impulse_response response = fit_delay(2, 0);
    assert_true(IMPULSE_SIGNIFICANT * response.error > 1);
    impulse_response_free(&response);
}

static double complex integrator(double frequency)
{
    return 0.4 / (1 - 0.99 * cexp(-2 * M_PI * I * frequency));
}

/* A leaky integrator with 2.3 frames of delay, stepped in time. */
static struct rejection shake_loop(double loop_gain, double stated_delay)
{
    struct rejection rejection = {.stated_delay = stated_delay};
    rejection_choose_tones(&rejection, PERIOD);
    for (int i = 0; i < rejection.tone_count; i++)
        rejection.tones[i].law = integrator(rejection.tones[i].frequency);
    for (int i = 0; i < REJECTION_POINTS; i++)
        rejection.curve[i].law = integrator(rejection.curve[i].frequency);
    float wave[PERIOD] = {0};
    rejection_make_wave(&rejection, 0.01, wave, PERIOD);
    struct running_stats echoes[PERIOD] = {0};
    double sent[2 * PERIOD] = {0}, correction = 0;
    for (int frame = 3; frame < 2 * PERIOD; frame++) {
        correction =
            0.99 * correction - 0.4 * loop_gain * (0.7 * sent[frame - 2] + 0.3 * sent[frame - 3]);
        sent[frame] = correction + wave[frame % PERIOD];
        if (frame >= PERIOD)
            running_stats_add(&echoes[frame % PERIOD], sent[frame]);
    }
    rejection_fit(&rejection, wave, echoes, PERIOD);
    return rejection;
}

static void a_rejection_shows_the_delay_and_the_true_gain(void **state)
{
    (void)state;
    struct rejection exact = shake_loop(1, -1), weak = shake_loop(0.7, 1);
    assert_near(exact.delay, 2.3, 0.005);
    assert_near(exact.loop_gain, 1, 1e-3);
    assert_near(exact.worst, 0, 1e-3);
    double complex back = cexp(-2 * M_PI * I * exact.bandwidth);
    assert_near(cabs(1 + integrator(exact.bandwidth) * back * back * (0.7 + 0.3 * back)), 1, 1e-3);
    assert_near(weak.delay, 2.3, 0.005);
    assert_near(weak.loop_gain, 0.7, 1e-3);
    assert_true(weak.error > 0.2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hadamard_columns_are_orthogonal_at_any_size),
        cmocka_unit_test(an_interaction_matrix_is_true_where_clipped_and_zero_where_dead),
        cmocka_unit_test(the_amplitude_ends_where_the_sensor_bends),
        cmocka_unit_test(the_amplitude_grows_with_the_noise_but_not_past_the_guard),
        cmocka_unit_test(whole_and_fractional_delays_are_found),
        cmocka_unit_test(noise_is_no_response),
        cmocka_unit_test(a_rejection_shows_the_delay_and_the_true_gain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
