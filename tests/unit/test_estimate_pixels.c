#include "ao/estimate/dark.h"
#include "ao/estimate/exposure.h"
#include "ao/estimate/flat_field.h"
#include "ao/estimate/slope_statistics.h"
#include "ao/estimate/stray_light.h"
#include "tests/support/normal.h"
#include "tests/support/test.h"

#define WIDTH 48
#define HEIGHT 32
#define PIXELS (WIDTH * HEIGHT)
#define FRAMES 64
#define BOXES (PIXELS / 64)

struct camera {
    double bias[PIXELS], electrons[PIXELS], noise[PIXELS];
    double full_well;
    struct running_stats stats[PIXELS];
    struct random random;
};

static struct camera camera;
static struct error error;

static void begin(double bias, double noise)
{
    camera = (struct camera){.full_well = INFINITY, .random = {1}};
    for (int i = 0; i < PIXELS; i++) {
        camera.bias[i] = bias;
        camera.noise[i] = noise;
    }
}

static void add_spots(double peak)
{
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            camera.electrons[y * WIDTH + x] = peak * exp(-pow(hypot(x % 8 - 3.5, y % 8 - 3.5), 2));
}

static struct pixel_statistics expose(void)
{
    memset(camera.stats, 0, sizeof camera.stats);
    for (int i = 0; i < PIXELS; i++)
        for (int frame = 0; frame < FRAMES; frame++) {
            double rms = sqrt(pow(camera.noise[i], 2) + camera.electrons[i]);
            double value =
                camera.bias[i] + camera.electrons[i] + rms * random_normal(&camera.random);
            running_stats_add(&camera.stats[i],
                              value > camera.full_well ? camera.full_well : value);
        }
    return (struct pixel_statistics){camera.stats, WIDTH, HEIGHT, WIDTH, FRAMES};
}

static void mean_frame(float *frame, double less)
{
    for (int i = 0; i < PIXELS; i++)
        frame[i] = (float)(camera.stats[i].mean - less);
}

static struct exposure judge_exposure(enum sensor_method method, double dark, double threshold)
{
    struct box boxes[BOXES];
    for (int i = 0; i < BOXES; i++)
        boxes[i] = (struct box){i % (WIDTH / 8) * 8, i / (WIDTH / 8) * 8, 8, 8};
    const struct layout_sensor sensor = {.method = method, .boxes = boxes, .box_count = BOXES};
    struct pixel_statistics pixels = expose();
    float frame[PIXELS], light[BOXES];
    mean_frame(frame, dark);
    return exposure_measure(&sensor, &pixels, frame, threshold, pixels_clipping_level(&pixels),
                            light);
}

static int count_lit(const float *earlier)
{
    struct pixel_statistics pixels = expose();
    int lit;
    assert_succeeds(stray_light_find(&pixels, earlier, &lit, &error), error);
    return lit;
}

static void a_dark_has_bad_pixels_but_no_bad_slope_or_column(void **state)
{
    (void)state;
    begin(100, 2);
    for (int i = 0; i < PIXELS; i++)
        camera.bias[i] += 3 * (i % WIDTH) + 80 * (i % WIDTH == 20);
    const int hot[] = {0, 2 * WIDTH + 5, 2 * WIDTH + 6}, noisy = 6 * WIDTH + 12, blind = 900;
    for (int i = 0; i < 3; i++)
        camera.bias[hot[i]] += 200;
    camera.noise[noisy] = 30;
    camera.bias[blind] = NAN;
    struct pixel_statistics pixels = expose();
    struct dark dark;
    assert_succeeds(dark_estimate(&dark, &pixels, &error), error);
    assert_true(dark.hot == 3 && dark.noisy == 1 && dark.blind == 1);
    assert_near(dark.noise, 2, 0.04);
    for (int i = 0; i < PIXELS; i++) {
        assert_near(dark.bad.values[i],
                    i == hot[0] || i == hot[1] || i == hot[2] || i == noisy || i == blind, 0);
        assert_near(dark.mean.values[i], i == blind ? 0 : camera.bias[i], 5 * camera.noise[i] / 8);
    }
    dark_free(&dark);
}

static void spots_are_stray_light_but_glow_and_amplifiers_are_not(void **state)
{
    (void)state;
    begin(100, 3);
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) {
            camera.electrons[y * WIDTH + x] = 200 * exp(-hypot(x, y) / 10);
            camera.bias[y * WIDTH + x] += x < WIDTH / 2 ? 0 : 40;
        }
    assert_int_equal(count_lit(NULL), 0);
    begin(100, 3);
    add_spots(20);
    assert_true(count_lit(NULL) >= 4 * BOXES);
}

static void islands_without_shot_noise_are_light_only_if_they_are_new(void **state)
{
    (void)state;
    float even[PIXELS], same[PIXELS];
    begin(100, 3);
    expose();
    mean_frame(even, 0);
    add_spots(200);
    for (int i = 0; i < PIXELS; i++) {
        same[i] = (float)(camera.bias[i] += camera.electrons[i]);
        camera.electrons[i] = 0;
    }
    assert_int_equal(count_lit(NULL), 0);
    assert_int_equal(count_lit(same), 0);
    assert_true(count_lit(even) > 0);
}

static bool estimate_flat(float *gains, struct flat_field *flat)
{
    for (int i = 0; i < PIXELS; i++)
        gains[i] = 100;
    struct pixel_statistics pixels = expose();
    *flat = (struct flat_field){.gains = gains};
    return flat_field_estimate(flat, &pixels, pixels_clipping_level(&pixels), &error);
}

static void a_flat_field_evens_out_the_gains_and_refuses_other_light(void **state)
{
    (void)state;
    float gains[PIXELS];
    struct flat_field flat;
    begin(100, 2);
    for (int i = 0; i < PIXELS; i++)
        camera.bias[i] += i == 7 ? 20 : 2000 + 400 * (i % 3 - 1);
    assert_succeeds(estimate_flat(gains, &flat), error);
    for (int i = 0; i < PIXELS; i++)
        assert_near(gains[i], i == 7 ? 0 : 2000 / (camera.bias[i] - 100), 0.002);
    assert_int_equal(flat.dead, 1);
    assert_near(flat.spread, 0.2 * sqrt(2.0 / 3), 0.001);
    assert_near(flat.accuracy, 2.0 / 2000 / 8, 1e-5);

    begin(100, 2);
    add_spots(1000);
    assert_false(estimate_flat(gains, &flat));
    assert_contains(error.text, "no light");
    begin(4095, 0);
    assert_false(estimate_flat(gains, &flat));
    assert_contains(error.text, "saturated");
}

static void clipping_shows_at_full_scale_and_at_any_other_level(void **state)
{
    (void)state;
    const double wells[] = {4095, 3000, INFINITY};
    for (size_t i = 0; i < COUNT_OF(wells); i++) {
        begin(100, 3);
        camera.electrons[2 * WIDTH + 1] = camera.electrons[7 * WIDTH + 14] = 5000;
        camera.full_well = wells[i];
        struct exposure exposure = judge_exposure(SENSOR_CENTROID, 0, 0);
        assert_true(exposure.saturation == wells[i]);
        assert_int_equal(exposure.saturated, isfinite(wells[i]) ? 2 : 0);
    }
}

static void bias_and_noise_are_no_light_at_any_threshold(void **state)
{
    (void)state;
    const double thresholds[] = {0, 100, 102, 200};
    for (enum sensor_method method = 0; method < SENSOR_METHODS; method++)
        for (size_t i = 0; i < COUNT_OF(thresholds); i++) {
            begin(100, 3);
            assert_false(judge_exposure(method, 0, thresholds[i]).lit);
            assert_false(judge_exposure(method, 100, thresholds[i]).lit);
            add_spots(100);
            struct exposure exposure = judge_exposure(method, 0, thresholds[i]);
            assert_true(exposure.lit);
            assert_int_equal(exposure.biased, method == SENSOR_CENTROID && thresholds[i] == 0);
        }
}

static void unlit_pixels_give_the_read_noise_and_the_fixed_pattern(void **state)
{
    (void)state;
    for (int pattern = 0; pattern <= 4; pattern += 4) {
        begin(100, 3);
        add_spots(2000);
        for (int i = 0; i < PIXELS; i++)
            camera.bias[i] += pattern * random_normal(&camera.random) + 900 * (i == 0);
        struct pixel_statistics pixels = expose();
        float frame[PIXELS];
        double noise;
        mean_frame(frame, 0);
        assert_succeeds(pixels_unlit_noise(&pixels, frame, &noise, &error), error);
        assert_near(noise / hypot(3, pattern), 1, 0.2);
    }
}

static void a_reference_counts_only_light_and_adds_what_was_taken_off(void **state)
{
    (void)state;
    const struct system_layout layout = {{{.box_count = 2, .slopes = 4}}, .sensor_count = 1};
    struct running_stats stats[4] = {0};
    for (int frame = 0; frame < 4; frame++)
        slopes_add(&layout, frame ? (float[]){1, 0, 0, 0} : (float[]){0, 5, 0, 5}, stats, NULL, 0,
                   0);
    float reference[] = {0.25F, 0.25F, 0.25F, 0.25F};
    bool unlit[2];
    struct reference_update update = {stats, 4, (float[]){0.5F, 0.5F, 0.5F, 0.5F},
                                      .reference = reference, .unlit = unlit};
    slopes_update_reference(layout.sensors, &update);
    assert_memory_equal(reference, ((float[]){1.75F, 0.25F, 0.75F, 0.25F}), sizeof reference);
    assert_true(!unlit[0] && unlit[1]);
}

static double wander_of(double drift, double vibration)
{
    struct wander wanders[20] = {0};
    struct random random = {1};
    for (int frame = 0; frame < 256; frame++)
        for (size_t i = 0; i < COUNT_OF(wanders); i++)
            wander_add(&wanders[i], frame, 256,
                       random_normal(&random) + drift * frame / 64 +
                           vibration * sin(frame * M_PI / 2));
    return wander_rms(wanders, COUNT_OF(wanders));
}

static void a_drift_wanders_but_noise_and_vibration_do_not(void **state)
{
    (void)state;
    assert_near(wander_of(0, 0), 0, 0);
    assert_near(wander_of(0, 5), 0, 0);
    assert_near(wander_of(1, 0), sqrt(5.0 / 3), 0.05);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dark_has_bad_pixels_but_no_bad_slope_or_column),
        cmocka_unit_test(spots_are_stray_light_but_glow_and_amplifiers_are_not),
        cmocka_unit_test(islands_without_shot_noise_are_light_only_if_they_are_new),
        cmocka_unit_test(a_flat_field_evens_out_the_gains_and_refuses_other_light),
        cmocka_unit_test(clipping_shows_at_full_scale_and_at_any_other_level),
        cmocka_unit_test(bias_and_noise_are_no_light_at_any_threshold),
        cmocka_unit_test(unlit_pixels_give_the_read_noise_and_the_fixed_pattern),
        cmocka_unit_test(a_reference_counts_only_light_and_adds_what_was_taken_off),
        cmocka_unit_test(a_drift_wanders_but_noise_and_vibration_do_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
