/* The simulated bench, through its two drivers. */
#include "base/clock.h"
#include "base/common.h"
#include "sim/relay.h"
#include "sim/sim.h"
#include "tests/support/drivers.h"
#include "tests/support/test.h"

#include <lapacke.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#define SIDE 96
#define AREA ((size_t)SIDE * SIDE)
#define ACTUATORS 97
#define SLOPES 200
#define BIAS 100
#define FLUX 5000

static struct test_camera camera;
static void *mirror;
static const struct aortc_value deformable[3], tip_tilt[3] = {{1, "on"}};

static void open_bench(const char *settings)
{
    assert_succeeds(test_camera_open(&camera, &sim_camera_driver, 0, 0, settings), camera.error);
    struct aortc_mirror_setup setup = {deformable, 0};
    struct aortc_error error;
    mirror = sim_mirror_driver.open(&setup, &error);
    assert_succeeds(mirror, error);
    assert_int_equal(setup.actuators, ACTUATORS);
    assert_int_equal(camera.width * camera.height, AREA);
}

static void close_bench(void)
{
    test_camera_close(&camera); /* either may go first */
    sim_mirror_driver.close(mirror);
}

static const uint16_t *next_frame(void)
{
    uint64_t last = camera.frame.number;
    assert_int_equal(test_camera_read(&camera), AORTC_READ_FRAME);
    assert_int_equal(camera.frame.number, last + 1);
    assert_int_equal(camera.frame.format, AORTC_PIXEL_U16);
    return camera.frame.pixels;
}

static void answer(const float *command)
{
    struct aortc_command sent = {.values = command, .frame = camera.frame.number};
    assert_int_equal(sim_mirror_driver.send(mirror, &sent), 0);
}

/* Centres of gravity; 0 for boxes with less than a third of the light. */
static void measure(float *slopes)
{
    const uint16_t *pixels = next_frame();
    for (int box = 0; box < 100; box++) {
        double sum = 0, along = 0, down = 0;
        for (int y = 0; y < 8; y++)
            for (int x = 0; x < 8; x++) {
                int at = (8 + box / 10 * 8 + y) * SIDE + 8 + box % 10 * 8 + x;
                double value = GREATER(pixels[at] - BIAS - 3, 0);
                sum += value, along += value * (x - 3.5), down += value * (y - 3.5);
            }
        slopes[box] = 3 * sum > FLUX ? along / sum : 0;
        slopes[100 + box] = 3 * sum > FLUX ? down / sum : 0;
    }
}

/* Holds a shape until the frame that first sees it, at the default delay. */
static void measure_shape(const float *command, float *slopes)
{
    answer(command);
    next_frame();
    answer(command);
    measure(slopes);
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
        answer(command);
        measure(slopes);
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
    open_bench("turbulence=off");
    calibrate(matrix);
    test_camera_set(&camera, "turbulence", 1);
    integrate(matrix, 0, 110);
    assert_near(test_camera_reading(&camera, "strehl"), 0.15, 0.15);
    assert_near(test_camera_reading(&camera, "residual_nm"), 550, 300);
    assert_near(integrate(matrix, 0.4F, 200), 0.35, 0.15);
    double strehl = test_camera_reading(&camera, "strehl");
    double phase = test_camera_reading(&camera, "residual_nm") * 2 * M_PI / 1650;
    assert_near(strehl, 0.9, 0.1);
    assert_near(strehl, exp(-phase * phase), 0.01); /* Marechal's approximation */
    close_bench();
}

static void test_a_command_is_first_seen_after_the_delay(void **state)
{
    (void)state;
    const float flat[ACTUATORS] = {0}, poke[ACTUATORS] = {[30] = 0.5F};
    for (int delay = 1; delay <= 5; delay += delay) {
        char settings[64];
        snprintf(settings, sizeof settings, "turbulence=off delay=%d", delay);
        open_bench(settings);
        for (int frame = 1; frame < 20; frame++) {
            float slopes[SLOPES], largest = 0;
            measure(slopes);
            for (int s = 0; s < SLOPES; s++)
                largest = fmaxf(largest, fabsf(slopes[s]));
            assert_int_equal(largest > 0.3F, frame == 7 + delay);
            answer(poke); /* the later command for a frame wins */
            answer(frame == 7 ? poke : flat);
        }
        close_bench();
    }
}

static void test_the_camera_waits_for_an_answer_but_not_for_ever(void **state)
{
    (void)state;
    open_bench("");
    next_frame();
    answer((float[ACTUATORS]){[30] = 0.5F});
    int64_t before_ns = clock_now_ns();
    next_frame();
    next_frame();
    assert_true(clock_now_ns() - before_ns >= 100 * NS_PER_MS);
    close_bench();

    struct relay *relay = relay_create(1, 2);
    const int64_t never = INT64_MAX, past = 0;
    assert_true(relay_await(relay, 5, never, past, false)); /* nobody is answering */
    relay_post(relay, 5, &(float){1});
    assert_true(relay_await(relay, 5, never, past, false));
    assert_false(relay_await(relay, 6, never, past, false));
    assert_true(relay_await(relay, 6, past, past, false));
    assert_true(relay_await(relay, 7, never, past, false));
    assert_near(*relay_command(relay, 9), 1, 0); /* a late command is still shown, and stays */
    relay_post(relay, 8, &(float){2});
    assert_near(*relay_command(relay, 9), 1, 0);
    assert_false(relay_await(relay, 9, never, past, true));
    relay_destroy(relay);
}

#define EXCHANGES 3000
static _Atomic uint64_t frame_seen;

/* Answers again and again, as a ramp does, so that writes collide with reads. */
static void *keep_answering(void *relay)
{
    for (uint64_t frame, count = 0; (frame = frame_seen) <= EXCHANGES; count++) {
        float command[ACTUATORS];
        for (int a = 0; a < ACTUATORS; a++)
            command[a] = frame * 16 + count % 16;
        relay_post(relay, frame, command);
    }
    return NULL;
}

static void test_commands_cross_threads_untorn(void **state)
{
    (void)state;
    struct relay *relay = relay_create(ACTUATORS, 1);
    pthread_t thread;
    relay_post(relay, 0, (float[ACTUATORS]){0});
    assert_int_equal(pthread_create(&thread, NULL, keep_answering, relay), 0);
    int wrong = 0;
    for (uint64_t frame = 1; frame <= EXCHANGES; frame++) {
        relay_await(relay, frame - 1, INT64_MAX, INT64_MAX, false);
        const float *command = relay_command(relay, frame);
        for (int a = 0; a < ACTUATORS; a++)
            wrong += command[a] != command[0] || command[a] >= frame * 16;
        frame_seen = frame;
    }
    frame_seen++;
    pthread_join(thread, NULL);
    assert_int_equal(wrong, 0);
    assert_int_equal((int)*relay_command(relay, EXCHANGES) / 16, EXCHANGES - 1);
    relay_destroy(relay);
}

static double light_in_next_frame(void)
{
    const uint16_t *pixels = next_frame();
    double sum = 0;
    for (size_t i = 0; i < AREA; i++)
        sum += pixels[i] - BIAS;
    return sum / (M_PI * 25 * (1 - 0.25 * 0.25));
}

static void test_light_and_flux_change_live(void **state)
{
    (void)state;
    open_bench("");
    assert_near(light_in_next_frame(), FLUX, 80);
    test_camera_set(&camera, "flux", 1000);
    assert_near(light_in_next_frame(), 1000, 25);
    test_camera_set(&camera, "light", 0);
    assert_near(light_in_next_frame(), 0, 6);
    close_bench();
}

static uint16_t strips[AREA];
static int strip_rows;

static void keep_strip(struct aortc_frame *frame, int rows)
{
    assert_int_equal(rows, strip_rows + 8);
    size_t at = (size_t)strip_rows * SIDE;
    memcpy(strips + at, (uint16_t *)frame->pixels + at, sizeof *strips * 8 * SIDE);
    strip_rows = rows;
}

static void test_frames_come_in_strips_and_depend_on_the_seed_alone(void **state)
{
    (void)state;
    static uint16_t third[3][AREA];
    const char *settings[] = {"seed=1", "seed=1", "seed=2"};
    for (int run = 0; run < 3; run++) {
        open_bench(settings[run]);
        camera.frame.spin = run == 1;
        next_frame();
        clock_sleep_until(clock_now_ns() + 20 * NS_PER_MS * run); /* the wind does not go on */
        next_frame();
        strip_rows = 0;
        camera.frame.rows_ready = keep_strip;
        memcpy(third[run], next_frame(), sizeof strips);
        assert_int_equal(strip_rows, SIDE - 8);
        assert_memory_equal(strips, third[run], sizeof *strips * strip_rows * SIDE);
        close_bench();
    }
    assert_memory_equal(third[0], third[1], sizeof strips);
    assert_memory_not_equal(third[0], third[2], sizeof strips);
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

    assert_false(test_camera_describe(&camera, &sim_camera_driver, 64, 0, ""));
    assert_contains(camera.error.text, "need 80 x 80, but the frame is 64 x 96");
    assert_true(test_camera_describe(&camera, &sim_camera_driver, 0, 0, "lenslets=16"));
    assert_int_equal(camera.width, 144);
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

static void test_a_fractional_delay_shares_a_command_between_two_frames(void **state)
{
    (void)state;
    const float flat[ACTUATORS] = {0}, poke[ACTUATORS] = {[30] = 0.25F};
    float slopes[SLOPES];
    double seen_nm[6];
    open_bench("turbulence=off delay=1.25");
    for (int frame = 1; frame < 6; frame++) {
        measure(slopes);
        seen_nm[frame] = (frame + 1) * test_camera_reading(&camera, "residual_nm");
        answer(frame == 2 ? poke : flat);
    }
    assert_near(seen_nm[2], 0, 0);
    assert_near(seen_nm[3] / seen_nm[4], 0.75, 1e-4);
    assert_near(seen_nm[5], seen_nm[4], 1e-6);
    close_bench();
}

static void test_a_vibration_has_its_amplitude_frequency_and_direction(void **state)
{
    (void)state;
    float slopes[SLOPES];
    open_bench("turbulence=off vibration=0.25 vibration_hz=40 vibration_direction=60");
    for (int frame = 1; frame < 20; frame++) {
        measure(slopes);
        double shift = 0.5 * sin(2 * M_PI * 40 * frame / 500);
        assert_near(mean_slope(slopes, 0), shift / 2, 0.01);
        assert_near(mean_slope(slopes, 1), shift * sqrt(3) / 2, 0.01);
    }
    close_bench();
}

static void test_lockstep_does_not_wait_for_the_clock(void **state)
{
    (void)state;
    open_bench("frame_rate=0.1 lockstep=on");
    for (int frame = 0; frame < 50; frame++) {
        next_frame();
        answer((float[ACTUATORS]){0});
    }
    close_bench();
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
    sim_mirror_driver.send(stage, &(struct aortc_command){command, camera.frame.number, 0});
}

static void test_a_scene_moves_as_a_star_would(void **state)
{
    (void)state;
    static uint16_t before[AREA];
    open_bench("turbulence=off delay=1 extended=on flux=2e6");
    void *stage = open_tip_tilt();
    memcpy(before, next_frame(), sizeof before);
    tilt(stage, 1, -0.5F);
    const uint16_t *after = next_frame();
    double squares = 0;
    for (int y = 25; y < 32; y++)
        for (int x = 40; x < 46; x++) {
            assert_near(after[(y - 1) * SIDE + x + 2], before[y * SIDE + x], 1200);
            squares += pow((before[y * SIDE + x] - BIAS) / (2e6 / 64) - 1, 2);
        }
    assert_near(sqrt(squares / 42), 0.2, 0.08);
    sim_mirror_driver.close(stage);
    close_bench();
}

static void test_a_second_camera_sees_the_same_wavefront(void **state)
{
    (void)state;
    struct test_camera second;
    float slopes[SLOPES];
    open_bench("r0=0.3");
    assert_false(test_camera_describe(&second, &sim_camera_driver, 0, 0, "r0=0.2"));
    assert_contains(second.error.text, "one telescope");
    assert_false(test_camera_describe(&second, &sim_camera_driver, 0, 0, "lenslets=11"));
    assert_true(test_camera_open(&second, &sim_camera_driver, 0, 0, "lenslets=1 flux=1e5"));
    for (int frame = 1; frame < 20; frame++) {
        measure(slopes);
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
    close_bench();
}

static void test_the_science_image_is_the_airy_pattern_where_the_tilt_puts_it(void **state)
{
    (void)state;
    static struct sim_image image;
    open_bench("turbulence=off obscuration=0 lockstep=on");
    void *stage = open_tip_tilt();
    assert_true(sim_take_image(camera.camera.device, &image));
    assert_near(image.pixel_arcsec, 1650e-9 / 2 / 2 * 206264.8, 1e-6);
    assert_near(image.pixels[32][32], 1, 1e-4);
    assert_near(image.pixels[32][33], pow(2 * j1(M_PI / 2) / (M_PI / 2), 2), 0.01);
    for (int frame = 0; frame < 100; frame++) {
        tilt(stage, 5 * image.pixel_arcsec, -3 * image.pixel_arcsec);
        next_frame();
    }
    assert_true(sim_take_image(camera.camera.device, &image));
    assert_int_equal(image.frame, 96);
    assert_near(image.pixels[29][37], 1, 1e-3);
    sim_mirror_driver.close(stage);
    close_bench();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_integrator_restores_the_image),
        cmocka_unit_test(test_a_command_is_first_seen_after_the_delay),
        cmocka_unit_test(test_the_camera_waits_for_an_answer_but_not_for_ever),
        cmocka_unit_test(test_commands_cross_threads_untorn),
        cmocka_unit_test(test_light_and_flux_change_live),
        cmocka_unit_test(test_frames_come_in_strips_and_depend_on_the_seed_alone),
        cmocka_unit_test(test_a_fractional_delay_shares_a_command_between_two_frames),
        cmocka_unit_test(test_a_vibration_has_its_amplitude_frequency_and_direction),
        cmocka_unit_test(test_lockstep_does_not_wait_for_the_clock),
        cmocka_unit_test(test_a_scene_moves_as_a_star_would),
        cmocka_unit_test(test_a_second_camera_sees_the_same_wavefront),
        cmocka_unit_test(test_the_science_image_is_the_airy_pattern_where_the_tilt_puts_it),
        cmocka_unit_test(test_the_mirror_takes_its_size_from_the_camera),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
