/* What the simulated cameras see of the air, the light and the mirrors. */
#include "base/core/common.h"
#include "tests/support/sim_rig.h"

#include <lapacke.h>

static const struct aortc_value deformable[3], tip_tilt[3] = {{1, "on"}};

/* Holds a shape until the frame that first sees it, at the default delay. */
static void measure_shape(const float *command, float *slopes)
{
    sim_rig_answer(command);
    sim_rig_next_frame();
    sim_rig_answer(command);
    sim_rig_measure(slopes);
}

/* The first ACTUATORS rows become the control matrix. */
static void calibrate(float inverse[SLOPES][SLOPES])
{
    static float response[SLOPES][ACTUATORS];
    float command[ACTUATORS] = {0}, pushed[SLOPES], singular[ACTUATORS];
    for (int a = 0; a < ACTUATORS; a++) {
        command[a] = 0.25F;
        measure_shape(command, pushed);
        command[a] = 0;
        for (int s = 0; s < SLOPES; s++)
            response[s][a] = pushed[s] / 0.25F;
    }
    measure_shape(command, pushed);
    for (int s = 0; s < SLOPES; s++)
        inverse[s][s] = 1;
    int rank;
    assert_int_equal(LAPACKE_sgelss(LAPACK_ROW_MAJOR, SLOPES, ACTUATORS, SLOPES, *response,
                                    ACTUATORS, *inverse, SLOPES, singular, 0.05F, &rank),
                     0);
    assert_in_range(rank, 70, ACTUATORS - 1);
}

/* Returns the mean over time of the largest command. */
static double integrate(float matrix[SLOPES][SLOPES], float gain, int frames)
{
    float command[ACTUATORS] = {0}, slopes[SLOPES];
    double stroke = 0;
    for (int frame = 0; frame < frames; frame++) {
        sim_rig_answer(command);
        sim_rig_measure(slopes);
        float largest = 0;
        for (int a = 0; a < ACTUATORS; a++) {
            float sum = 0;
            for (int s = 0; s < SLOPES; s++)
                sum += matrix[a][s] * slopes[s];
            command[a] = 0.99F * command[a] - gain * sum;
            largest = fmaxf(largest, fabsf(command[a]));
        }
        assert_near(largest, 0, 1);
        stroke += largest;
    }
    return stroke / frames;
}

static void test_an_integrator_restores_the_image(void **state)
{
    (void)state;
    static float matrix[SLOPES][SLOPES];
    sim_rig_open("turbulence=off");
    calibrate(matrix);
    test_camera_set(&sim_rig_camera, "turbulence", 1);
    integrate(matrix, 0, 110);
    assert_near(test_camera_reading(&sim_rig_camera, "strehl"), 0.15, 0.15);
    assert_near(test_camera_reading(&sim_rig_camera, "residual_nm"), 550, 300);
    assert_near(integrate(matrix, 0.4F, 200), 0.35, 0.15);
    double strehl = test_camera_reading(&sim_rig_camera, "strehl");
    double phase = test_camera_reading(&sim_rig_camera, "residual_nm") * 2 * M_PI / 1650;
    assert_near(strehl, 0.9, 0.1);
    assert_near(strehl, exp(-phase * phase), 0.01); /* Marechal's approximation */
    sim_rig_close();
}

static double light_in_next_frame(void)
{
    const uint16_t *pixels = sim_rig_next_frame();
    double sum = 0;
    for (size_t i = 0; i < AREA; i++)
        sum += pixels[i] - BIAS;
    return sum / (M_PI * 25 * (1 - 0.25 * 0.25));
}

static void test_light_and_flux_change_live(void **state)
{
    (void)state;
    sim_rig_open("");
    assert_near(light_in_next_frame(), FLUX, 80);
    test_camera_set(&sim_rig_camera, "flux", 1000);
    assert_near(light_in_next_frame(), 1000, 25);
    test_camera_set(&sim_rig_camera, "light", 0);
    assert_near(light_in_next_frame(), 0, 6);
    sim_rig_close();
}

static void test_the_mirror_takes_its_size_from_the_camera(void **state)
{
    (void)state;
    struct aortc_mirror_setup setup = {deformable, 50};
    struct aortc_error error;
    assert_int_equal(sim_mirror_driver.describe(&setup, &error), 0); /* as in a replay */
    assert_int_equal(setup.actuators, 50);
    assert_null(sim_mirror_driver.open(&setup, &error));
    assert_contains(error.text, "needs the sim camera");

    assert_false(test_camera_describe(&sim_rig_camera, &sim_camera_driver, 64, 0, ""));
    assert_contains(sim_rig_camera.error.text, "need 80 x 80, but the frame is 64 x 96");
    assert_true(test_camera_describe(&sim_rig_camera, &sim_camera_driver, 0, 0, "lenslets=16"));
    assert_int_equal(sim_rig_camera.width, 144);
    assert_int_not_equal(sim_mirror_driver.describe(&setup, &error), 0);
    assert_contains(error.text, "is 50, but the simulated mirror has 225");
    setup.actuators = 0;
    assert_int_equal(sim_mirror_driver.describe(&setup, &error), 0);
    assert_int_equal(setup.actuators, 225);
}

static double mean_slope(const float *slopes, int axis)
{
    double sum = 0, lit = 0;
    for (int box = 0; box < 100; box++) {
        sum += slopes[100 * axis + box];
        lit += slopes[box] != 0;
    }
    return sum / lit;
}

static void test_a_vibration_has_its_amplitude_frequency_and_direction(void **state)
{
    (void)state;
    float slopes[SLOPES];
    sim_rig_open("turbulence=off vibration=0.25 vibration_hz=40 vibration_direction=60");
    for (int frame = 1; frame < 20; frame++) {
        sim_rig_measure(slopes);
        double shift = 0.5 * sin(2 * M_PI * 40 * frame / 500);
        assert_near(mean_slope(slopes, 0), shift / 2, 0.01);
        assert_near(mean_slope(slopes, 1), shift * sqrt(3) / 2, 0.01);
    }
    sim_rig_close();
}

static void *open_tip_tilt(void)
{
    struct aortc_mirror_setup setup = {tip_tilt, 0};
    struct aortc_error error;
    void *stage = sim_mirror_driver.open(&setup, &error);
    assert_succeeds(stage, error);
    assert_int_equal(setup.actuators, 2);
    return stage;
}

/* A command of 1 tilts by 3500 nm over 1 m. */
static void tilt(void *stage, float x_arcsec, float y_arcsec)
{
    const float per_arcsec = 1 / (3500e-9 * 206264.8);
    const float command[] = {x_arcsec * per_arcsec, y_arcsec * per_arcsec};
    sim_mirror_driver.send(stage, &(struct aortc_command){command, sim_rig_camera.frame.number, 0});
}

static void test_a_scene_moves_as_a_star_would(void **state)
{
    (void)state;
    static uint16_t before[AREA];
    sim_rig_open("turbulence=off delay=1 extended=on flux=2e6");
    void *stage = open_tip_tilt();
    memcpy(before, sim_rig_next_frame(), sizeof before);
    tilt(stage, 1, -0.5F);
    const uint16_t *after = sim_rig_next_frame();
    double squares = 0;
    for (int y = 25; y < 32; y++)
        for (int x = 40; x < 46; x++) {
            assert_near(after[(y - 1) * SIDE + x + 2], before[y * SIDE + x], 1200);
            squares += pow((before[y * SIDE + x] - BIAS) / (2e6 / 64) - 1, 2);
        }
    assert_near(sqrt(squares / 42), 0.2, 0.08);
    sim_mirror_driver.close(stage);
    sim_rig_close();
}

static void test_a_second_camera_sees_the_same_wavefront(void **state)
{
    (void)state;
    struct test_camera second;
    float slopes[SLOPES];
    sim_rig_open("r0=0.3");
    assert_false(test_camera_describe(&second, &sim_camera_driver, 0, 0, "r0=0.2"));
    assert_contains(second.error.text, "one telescope");
    assert_false(test_camera_describe(&second, &sim_camera_driver, 0, 0, "lenslets=11"));
    assert_true(test_camera_open(&second, &sim_camera_driver, 0, 0, "lenslets=1 flux=1e5"));
    for (int frame = 1; frame < 20; frame++) {
        sim_rig_measure(slopes);
        assert_int_equal(test_camera_read(&second), AORTC_READ_FRAME);
        assert_int_equal(second.frame.number, frame);
        double sum = 0, along = 0;
        for (int i = 0; i < 24 * 24; i++) {
            double value = GREATER(((uint16_t *)second.frame.pixels)[i] - BIAS - 3, 0);
            sum += value, along += value * (i % 24 - 11.5);
        }
        assert_near(along / sum, mean_slope(slopes, 0), 0.03);
    }
    test_camera_close(&second);
    sim_rig_close();
}

static void test_the_science_image_is_the_airy_pattern_where_the_tilt_puts_it(void **state)
{
    (void)state;
    static struct sim_image image;
    sim_rig_open("turbulence=off obscuration=0 lockstep=on");
    void *stage = open_tip_tilt();
    assert_true(sim_take_image(sim_rig_camera.camera.device, &image));
    assert_near(image.pixel_arcsec, 1650e-9 / 2 / 2 * 206264.8, 1e-6);
    assert_near(image.pixels[32][32], 1, 1e-4);
    assert_near(image.pixels[32][33], pow(2 * j1(M_PI / 2) / (M_PI / 2), 2), 0.01);
    for (int frame = 0; frame < 100; frame++) {
        tilt(stage, 5 * image.pixel_arcsec, -3 * image.pixel_arcsec);
        sim_rig_next_frame();
    }
    assert_true(sim_take_image(sim_rig_camera.camera.device, &image));
    assert_int_equal(image.frame, 96);
    assert_near(image.pixels[29][37], 1, 1e-3);
    sim_mirror_driver.close(stage);
    sim_rig_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_integrator_restores_the_image),
        cmocka_unit_test(test_light_and_flux_change_live),
        cmocka_unit_test(test_a_vibration_has_its_amplitude_frequency_and_direction),
        cmocka_unit_test(test_a_scene_moves_as_a_star_would),
        cmocka_unit_test(test_a_second_camera_sees_the_same_wavefront),
        cmocka_unit_test(test_the_science_image_is_the_airy_pattern_where_the_tilt_puts_it),
        cmocka_unit_test(test_the_mirror_takes_its_size_from_the_camera),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
