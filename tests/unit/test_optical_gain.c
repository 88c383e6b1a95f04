/* A closed loop on modes that are their own actuators and slopes, simulated here. */
#include "ao/control/offset_gain.h"
#include "ao/control/optical_gain.h"
#include "base/core/common.h"
#include "tests/support/normal.h"
#include "tests/support/test.h"

#define MODES 54
#define FRAMES 1500

struct bench {
    double lag;    /* the part of its way that the mirror has left after a frame */
    double stated; /* delay; the mirror begins to move after 2 frames */
    double probe, noise, lost;
    double mixing; /* of each mode with its neighbour */
    double undone; /* the optical gain in use, or 0 */
};

static double true_gain(int mode)
{
    return 0.4 + 0.04 * sqrt(2.0 * mode);
}

static void observe(struct series *series, struct bench bench)
{
    struct random random = {1};
    double air[MODES] = {0}, speed[MODES] = {0}, mirror[MODES] = {0}, state[MODES] = {0};
    float values[2 * MODES] = {0}, probe[MODES], before[MODES] = {0}, *sent = values + MODES;
    for (uint64_t frame = 0, index = 0; frame < FRAMES; frame++) {
        bool lost = random_uniform(&random, 0, 1) < bench.lost;
        for (int i = 0; i < MODES; i++) {
            speed[i] = 0.97 * speed[i] + 0.1 * random_normal(&random);
            air[i] = 0.99 * air[i] + speed[i];
            mirror[i] += (1 - bench.lag) * (before[i] - mirror[i]);
            before[i] = sent[i];
        }
        for (int i = 0; !lost && i < MODES; i++) {
            double seen = air[i] + mirror[i] + bench.mixing * (air[i ^ 1] + mirror[i ^ 1]);
            values[i] = (float)(true_gain(i) * seen + bench.noise * random_normal(&random));
            state[i] = 0.99 * state[i] - 0.3 * values[i];
            probe[i] = (float)(random_uniform(&random, -1, 1) < 0 ? -bench.probe : bench.probe);
            sent[i] = (float)state[i] + probe[i];
        }
        if (!lost)
            series_add(series, (struct series_frame){index++, frame, values, 0, probe});
    }
    float undone[MODES];
    for (int i = 0; i < MODES; i++)
        undone[i] = (float)bench.undone;
    series_set_optical_gains(series, bench.undone ? undone : NULL);
}

/* Returns the rms of the true errors, and that of those claimed, as parts of the gains. */
static double measure(struct bench bench, double *claimed)
{
    static float unit[MODES * MODES], bias[MODES];
    for (int i = 0; i < MODES; i++)
        unit[i * MODES + i] = 1;
    const struct array identity = {2, {MODES, MODES}, unit, PIXEL_F32};
    struct modal_model model = {0};
    struct series series;
    struct optical_gains found;
    struct error error;
    assert_succeeds(modal_model_make(&model, &identity, &identity, &identity, &error), error);
    assert_succeeds(series_create(&series, &model, bench.stated, bias, FRAMES, &error), error);
    observe(&series, bench);
    assert_int_equal(optical_gain_frames(&series) > FRAMES / 2, bench.probe > 0);
    assert_succeeds(optical_gain_measure(&found, &series, &error), error);
    double squares = 0;
    for (int i = 0; i < MODES; i++)
        squares += pow(found.gains.values[i] / true_gain(i) - 1, 2);
    *claimed = found.error / found.mean;
    array_free(&found.gains);
    series_free(&series);
    modal_model_free(&model);
    return sqrt(squares / MODES);
}

static void test_the_gains_are_found(void **state)
{
    (void)state;
    const struct bench benches[] = {
        {.stated = 2, .probe = 0.3, .noise = 0.1},
        {.stated = 2, .probe = 0.3, .noise = 0.1, .undone = 0.5},
        {.stated = 2, .probe = 0.3, .noise = 0.1, .lost = 0.05},
        {.stated = 2, .probe = 1, .noise = 0.1, .mixing = 0.7},
        {.stated = 2.3, .probe = 0.3, .noise = 0.1},
        {.stated = 1, .probe = 0.3, .noise = 0.1},
        {.stated = 3, .lag = 0.5, .probe = 0.3, .noise = 0.1},
    };
    for (size_t i = 0; i < COUNT_OF(benches); i++) {
        double claimed, error = measure(benches[i], &claimed);
        require(error < 0.1 && claimed < 0.1, "bench %zu: %g, claimed %g", i, error, claimed);
    }
}

static void test_it_knows_when_it_is_unsure(void **state)
{
    (void)state;
    double claimed;
    measure((struct bench){.stated = 2, .probe = 0.01, .noise = 1}, &claimed);
    assert_false(claimed >= 0 && claimed < 0.15);
    measure((struct bench){.stated = 2, .noise = 0.1}, &claimed);
    assert_true(isnan(claimed));
}

static float offset_under(float gain, bool saturates)
{
    float offset = 1, one = 1, used = offset;
    const struct array unit = {2, {1, 1}, &one, PIXEL_F32}, gains = {1, {1}, &gain, PIXEL_F32};
    struct error error;
    assert_succeeds(offset_gain_add_change(&(struct array){1, {1}, &used, PIXEL_F32}, &offset,
                                           &gains, saturates, &unit, &unit, &unit, &error),
                    error);
    return used;
}

static void test_a_saturated_sensor_is_asked_for_less_than_its_mean_gain(void **state)
{
    (void)state;
    assert_float_equal(offset_under(0.7F, false), 0.7, 1e-6);
    assert_float_equal(offset_under(0.7F, true), 0.595, 1e-6);
    assert_float_equal(offset_under(0.9F, true), 0.81, 1e-6);
    assert_float_equal(offset_under(1.2F, true), 1.2, 1e-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_gains_are_found),
        cmocka_unit_test(test_it_knows_when_it_is_unsure),
        cmocka_unit_test(test_a_saturated_sensor_is_asked_for_less_than_its_mean_gain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
