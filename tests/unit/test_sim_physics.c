/* The simulator's parts against theory. */
#include "base/core/common.h"
#include "sim/atmosphere.h"
#include "sim/noise.h"
#include "sim/sensor.h"
#include "sim/surface.h"
#include "tests/support/test.h"

#define NODES 51
#define AREA (NODES * NODES)
#define SPACING_M 0.04
#define R0_M 0.15

static const struct pupil pupil = {10, 2, 0.25};

static struct atmosphere *create_layer(double outer_scale_m, uint64_t seed)
{
    struct atmosphere *layer =
        atmosphere_create(&(struct atmosphere_spec){NODES, SPACING_M, R0_M, outer_scale_m, seed});
    require(layer, "out of memory");
    return layer;
}

static void sample(struct atmosphere *layer, double blown_x_m, double blown_y_m, float *path_nm)
{
    memset(path_nm, 0, (size_t)AREA * sizeof(float));
    atmosphere_add(layer, (struct footprint){-blown_x_m, -blown_y_m, 1}, 1, path_nm);
}

/* von Karman's structure function, with the Bessel function K(5/6) from its integral. */
static double structure_nm2(double distance_m, double outer_scale_m)
{
    double x = 2 * M_PI * distance_m / outer_scale_m, bessel = 0;
    for (int i = 0; i < 2000; i++)
        bessel += 0.01 * exp(-x * cosh((i + 0.5) / 100)) * cosh((i + 0.5) / 120);
    double correlation = pow(2, 1.0 / 6) / tgamma(5.0 / 6) * pow(x, 5.0 / 6) * bessel;
    return 0.172629 * pow(outer_scale_m / R0_M, 5.0 / 3) * (1 - correlation) * pow(250 / M_PI, 2);
}

static double mean_square_step(const float *path_nm, int along, int down)
{
    double sum = 0;
    for (int y = 0; y + down < NODES; y++)
        for (int x = 0; x + along < NODES; x++)
            sum += pow(path_nm[(y + down) * NODES + x + along] - path_nm[y * NODES + x], 2);
    return sum / ((NODES - along) * (NODES - down));
}

static void test_the_structure_function_is_von_karmans(void **state)
{
    (void)state;
    enum { SEEDS = 6, PLACES = 150 };
    static const int lags[] = {2, 5, 12, 25, 50};
    static const double outer_scales_m[] = {5, 25, 1000};
    struct random random = {1};
    for (size_t o = 0; o < COUNT_OF(outer_scales_m); o++) {
        double sums[COUNT_OF(lags)][2] = {0};
        for (int seed = 0; seed < SEEDS; seed++) {
            struct atmosphere *layer = create_layer(outer_scales_m[o], random_bits(&random));
            for (int place = 0; place < PLACES; place++) {
                float path_nm[AREA];
                double x_m = random_uniform(&random, -1e5, 1e5);
                sample(layer, x_m, random_uniform(&random, -1e5, 1e5), path_nm);
                for (size_t i = 0; i < COUNT_OF(lags); i++) {
                    sums[i][0] += mean_square_step(path_nm, lags[i], 0) / (SEEDS * PLACES);
                    sums[i][1] += mean_square_step(path_nm, 0, lags[i]) / (SEEDS * PLACES);
                }
            }
            atmosphere_destroy(layer);
        }
        for (size_t i = 0; i < COUNT_OF(lags); i++) {
            double theory = structure_nm2(lags[i] * SPACING_M, outer_scales_m[o]);
            assert_near(sums[i][0] / theory, 1, 0.1);
            assert_near(sums[i][1] / theory, 1, 0.1);
        }
    }
}

static void test_the_wind_carries_a_frozen_layer_smoothly(void **state)
{
    (void)state;
    struct atmosphere *layer = create_layer(25, 1);
    float before[AREA], after[AREA];
    sample(layer, 0.013, -0.007, before);
    sample(layer, 0.013 + 3 * SPACING_M, -0.007 + 2 * SPACING_M, after);
    for (int y = 2; y < NODES; y++)
        for (int x = 3; x < NODES; x++)
            assert_near(after[y * NODES + x], before[(y - 2) * NODES + x - 3], 0.01);

    /* Each tenth of a node changes the wavefront by about a tenth of what a whole one does. */
    double node_nm = sqrt(mean_square_step(before, 1, 0));
    for (int tenth = 1; tenth <= 20; tenth++) {
        sample(layer, 0.013 + tenth * SPACING_M / 10, -0.007, after);
        double sum = 0;
        for (int i = 0; i < AREA; i++)
            sum += pow(after[i] - before[i], 2);
        assert_near(sqrt(sum / AREA) / node_nm, 0.1, 0.02);
        memcpy(before, after, sizeof before);
    }
    atmosphere_destroy(layer);
}

static void test_an_actuator_raises_a_gaussian_at_its_corner(void **state)
{
    (void)state;
    assert_int_equal(surface_actuators(10), 97);
    assert_int_equal(surface_actuators(16), 225);
    struct surface *surface = surface_create(&pupil, 10, 1000);
    float command[97] = {[1] = -0.5F, [49] = 1}, path_nm[AREA] = {0};
    surface_add(surface, (struct placement){.magnification = 1}, command, path_nm);
    for (int y = 0; y < NODES; y++)
        for (int x = 0; x < NODES; x++)
            assert_near(path_nm[y * NODES + x],
                        1000 * pow(0.2, pow(hypot(x - 30, y - 25) / 5, 2)) -
                            500 * pow(0.2, pow(hypot(x - 20, y) / 5, 2)),
                        0.01);
    surface_destroy(surface);
}

static void tilt(float *path_nm, double x_arcsec, double y_arcsec)
{
    for (int y = 0; y < NODES; y++)
        for (int x = 0; x < NODES; x++)
            path_nm[y * NODES + x] = 300 + (x * x_arcsec + y * y_arcsec) * SPACING_M * 4848.137;
}

static void test_a_tilt_costs_the_strehl_of_an_offset_airy_pattern(void **state)
{
    (void)state;
    float path_nm[AREA];
    tilt(path_nm, 0.1, 0);
    struct quality quality = pupil_quality(&pupil, path_nm);
    double edge_nm = 0.1 * 4848.137, v = 2 * M_PI * edge_nm / 1650, e = pupil.obscuration;
    assert_near(quality.strehl, pow(2 * (j1(v) - e * j1(e * v)) / v / (1 - e * e), 2), 0.005);
    assert_near(quality.residual_nm, edge_nm * sqrt(1 + e * e) / 2, 2);
}

static void test_spots_follow_the_gradient_and_dim_at_the_edges(void **state)
{
    (void)state;
    static float photons[200 * 180];
    struct sensor sensor = {pupil, 10, 200, 180, 16, .pixel_scale_arcsec = 0.5, .photons = photons};
    float path_nm[AREA];
    tilt(path_nm, 0.35, -0.6);
    sensor_expose(&sensor, path_nm, 1000);
    double total = 0;
    for (int box = 0; box < 100; box++) {
        int column = box % 10, row = box / 10;
        double sum = 0, along = 0, down = 0, radius = hypot(column - 4.5, row - 4.5);
        for (int y = 0; y < 16; y++)
            for (int x = 0; x < 16; x++) {
                double value = photons[(10 + 16 * row + y) * 200 + 20 + 16 * column + x];
                sum += value, along += value * (x - 7.5), down += value * (y - 7.5);
            }
        total += sum;
        if (radius > 2 && radius < 4.3)
            assert_near(sum, 1000, 0.1);
        else if (radius < 1 || radius > 5)
            assert_near(sum, 0, 500);
        if (sum > 0)
            assert_near(hypot(along / sum - 0.7, down / sum + 1.2), 0, 1e-3);
    }
    assert_near(total / (1000 * M_PI * 25 * (1 - 0.25 * 0.25)), 1, 0.01);

    tilt(path_nm, 1e20, -30); /* off the detector */
    sensor_expose(&sensor, path_nm, 1000);
    for (size_t i = 0; i < COUNT_OF(photons); i++)
        assert_near(photons[i], 0, 0);
}

static void test_pixels_have_photon_and_read_noise(void **state)
{
    (void)state;
    enum { COUNT = 100000 };
    static float photons[COUNT];
    static uint16_t pixels[COUNT];
    static const double cases[][2] = {{0, 3}, {0.05, 0}, {2, 0}, {29, 0}, {31, 0}, {900, 20}};
    struct sensor sensor = {.width = COUNT, .height = 1, .bias = 100, .photons = photons};
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        double light = cases[c][0], moments[3] = {0};
        sensor.read_noise = cases[c][1];
        for (int i = 0; i < COUNT; i++)
            photons[i] = light;
        sensor_read_out(&sensor, 0, 1, pixels);
        for (int i = 0; i < COUNT; i++)
            for (int m = 0; m < 3; m++)
                moments[m] += pow(pixels[i] - 100 - light, m + 1) / COUNT;
        double variance = light + pow(sensor.read_noise, 2) + (sensor.read_noise > 0) / 12.0;
        assert_near(moments[0], 0, 4 * sqrt(variance / COUNT));
        assert_near(moments[1], variance, 4 * sqrt((2 * variance * variance + light) / COUNT));
        assert_near(moments[2], light, 4 * sqrt((15 * pow(variance + 1, 3)) / COUNT));
    }

    photons[0] = 1e6F, photons[1] = 0;
    sensor.bias = -1000;
    sensor_read_out(&sensor, 0, 1, pixels);
    assert_int_equal(pixels[0], UINT16_MAX);
    assert_int_equal(pixels[1], 0);
}

static void test_normal_values_have_their_tails(void **state)
{
    (void)state;
    enum { COUNT = 1000000 };
    struct random random = {1};
    int beyond[5] = {0};
    for (int i = 0; i < COUNT; i++) {
        float value = noise_normal(&random);
        for (int sigmas = 0; sigmas < 5 && value > sigmas; sigmas++)
            beyond[sigmas]++;
    }
    for (int sigmas = 0; sigmas < 5; sigmas++) {
        double expected = COUNT * erfc(sigmas / M_SQRT2) / 2;
        assert_near(beyond[sigmas], expected, 4 * sqrt(expected));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_structure_function_is_von_karmans),
        cmocka_unit_test(test_the_wind_carries_a_frozen_layer_smoothly),
        cmocka_unit_test(test_an_actuator_raises_a_gaussian_at_its_corner),
        cmocka_unit_test(test_a_tilt_costs_the_strehl_of_an_offset_airy_pattern),
        cmocka_unit_test(test_spots_follow_the_gradient_and_dim_at_the_edges),
        cmocka_unit_test(test_pixels_have_photon_and_read_noise),
        cmocka_unit_test(test_normal_values_have_their_tails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
