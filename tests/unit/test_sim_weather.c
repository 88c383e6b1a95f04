/* Drift, clouds, layers and stars of the simulator. */
#include "sim/surface.h"
#include "sim/weather.h"
#include "tests/support/sim_rig.h"

#define NODES 51
#define MIDDLE 25
#define HIGH(key) (SIM_LAYERS + SIM_LAYER_##key)

static const struct pupil pupil = {10, 2, 0.25};
static _Atomic double settings[SIM_BENCH_KEYS];
static struct weather weather;

static int begin(void **state)
{
    (void)state;
    double first[SIM_BENCH_KEYS];
    for (int key = 0; key < SIM_BENCH_KEYS; key++)
        settings[key] = first[key] = strtod(sim_keys[key].fallback, NULL);
    settings[SIM_TURBULENCE] = first[SIM_TURBULENCE] = 1;
    weather_begin(&weather, first);
    return 0;
}

static void pass(int frames)
{
    while (frames--)
        weather_pass_frame(&weather, settings);
}

static void a_change_takes_the_drifts_time(void **state)
{
    (void)state;
    settings[SIM_DRIFT_TIME] = 2;
    settings[SIM_ROTATION] = -4;
    settings[SIM_VIBRATION] = 1;
    pass(250);
    assert_near(weather.now[SIM_ROTATION], -1, 1e-9);
    assert_near(weather.now[SIM_VIBRATION], 1, 0);
    pass(800);
    assert_near(weather.now[SIM_ROTATION], -4, 0);
}

static void clouds_come_when_set_and_pass(void **state)
{
    (void)state;
    pass(77);
    settings[SIM_CLOUD] = 0.75;
    settings[SIM_CLOUD_TIME] = 0.2;
    settings[SIM_CLOUD_PERIOD] = 1;
    for (int cloud = 0; cloud < 2; cloud++) {
        pass(50);
        assert_near(weather.light, 0.25, 1e-9);
        pass(60);
        assert_near(weather.light, 1, 0);
        pass(390);
    }
    settings[SIM_CLOUD_TIME] = 0;
    pass(200);
    assert_near(weather.light, 0.25, 1e-9);
}

static void look(struct star star, float path_nm[NODES][NODES])
{
    struct atmosphere *screen =
        atmosphere_create(&(struct atmosphere_spec){NODES, 0.04, 0.13, 25, 1});
    require(screen, "out of memory");
    memset(path_nm, 0, sizeof(float[NODES][NODES]));
    weather_add_air(&weather, screen, &pupil, star, (float *)path_nm);
    atmosphere_destroy(screen);
}

static void a_ray_crosses_a_layer_where_geometry_says(void **state)
{
    (void)state;
    float axis[NODES][NODES], other[NODES][NODES];
    double node_arcsec = 0.04 / 4000 / RADIANS_PER_ARCSEC;
    settings[HIGH(FRACTION)] = 1;
    settings[HIGH(SPEED)] = 20;
    settings[HIGH(DIRECTION)] = 90;
    pass(1);
    look((struct star){0}, axis);
    look((struct star){3 * node_arcsec, -2 * node_arcsec, 0}, other);
    assert_near(other[10][20], axis[8][23], 0.01);
    look((struct star){3 * node_arcsec, 0, 8000}, other);
    assert_near(other[MIDDLE + 10][MIDDLE - 20], axis[MIDDLE + 5][MIDDLE - 7], 0.01);
    look((struct star){.height_m = 3000}, other);
    assert_near(other[7][7], 0, 0);
    pass(4);
    look((struct star){0}, other);
    assert_near(other[14][20], axis[10][20], 0.01);
}

static void layers_share_the_variance(void **state)
{
    (void)state;
    float ground[NODES][NODES], high[NODES][NODES], both[NODES][NODES];
    look((struct star){0}, ground);
    weather.now[HIGH(FRACTION)] = 1;
    look((struct star){0}, high);
    weather.now[HIGH(FRACTION)] = 0.36;
    look((struct star){0}, both);
    assert_true(fabsf(ground[9][30] - high[9][30]) > 10);
    assert_near(both[9][30], 0.8 * ground[9][30] + 0.6 * high[9][30], 0.01);
}

static void a_bump_moves_with_the_mirror(void **state)
{
    (void)state;
    float command[ACTUATORS] = {[ACTUATORS / 2 + 2] = 1}, path_nm[NODES][NODES] = {0};
    struct surface *surface = surface_create(&pupil, 10, 1000);
    require(surface, "out of memory");
    surface_add(surface, (struct placement){0.4, -0.2, M_PI / 2, 1.2}, command, (float *)path_nm);
    assert_near(path_nm[MIDDLE + 12 - 1][MIDDLE + 2], 1000, 0.01);
    assert_near(path_nm[MIDDLE + 12 - 1][MIDDLE + 2 + 6], 200, 0.01);
    surface_destroy(surface);
}

static double largest_mean_slope(const char *keys)
{
    double largest = 0;
    sim_rig_open(keys);
    for (int frame = 0; frame < 5; frame++) {
        float slopes[SLOPES];
        double sum = 0;
        sim_rig_measure(slopes);
        for (int i = 0; i < SLOPES / 2; i++)
            sum += slopes[i] / 80;
        largest = fmax(largest, fabs(sum));
    }
    sim_rig_close();
    return largest;
}

static void a_laser_shows_tilt_only_on_the_calibration_source(void **state)
{
    (void)state;
    assert_true(largest_mean_slope("vibration=0.5 laser_height=90000 turbulence=off") > 0.8);
    assert_true(largest_mean_slope("vibration=0.5 laser_height=90000") < 0.15);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_change_takes_the_drifts_time, begin),
        cmocka_unit_test_setup(clouds_come_when_set_and_pass, begin),
        cmocka_unit_test_setup(a_ray_crosses_a_layer_where_geometry_says, begin),
        cmocka_unit_test_setup(layers_share_the_variance, begin),
        cmocka_unit_test(a_bump_moves_with_the_mirror),
        cmocka_unit_test(a_laser_shows_tilt_only_on_the_calibration_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
