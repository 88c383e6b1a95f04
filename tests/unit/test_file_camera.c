/* The file camera, and the schedule that it shares with the simulator. */
#include "base/core/array.h"
#include "base/os/clock.h"
#include "base/os/pace.h"
#include "tests/support/drivers.h"
#include "tests/support/scratch.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <unistd.h>

#define PATH "frames.npy"
#define FRAMES 3
#define WIDTH 5
#define HEIGHT 2
#define AREA ((size_t)WIDTH * HEIGHT)

static float values[FRAMES * AREA];
static struct test_camera camera;

static void write_cube(enum pixel_format format)
{
    static const char *const types[] = {NULL, "|u1", "<u2", "<f4", "<i2"};
    static const float lowest[] = {0, 200, 60000, -0.25F, -20};
    float pixels[FRAMES * AREA];
    for (size_t i = 0; i < FRAMES * AREA; i++)
        values[i] = lowest[format] + i;
    pixels_from_float(pixels, format, values, FRAMES * AREA);
    FILE *file = fopen(PATH, "wb");
    require(file, "cannot write %s", PATH);
    fprintf(file, "\x93NUMPY\1%cv%c{'descr': '%s', 'fortran_order': False, 'shape': %-67s\n", 0, 0,
            types[format], "(3, 2, 5)}");
    assert_int_equal(fwrite(pixels, pixel_bytes(format) * AREA, FRAMES, file), FRAMES);
    assert_int_equal(fclose(file), 0);
}

static void open_camera(const char *settings)
{
    assert_succeeds(test_camera_open(&camera, &camera_file_driver, 0, 0, settings), camera.error);
}

static void expect_frame(uint64_t number, enum pixel_format format)
{
    assert_int_equal(test_camera_read(&camera), AORTC_READ_FRAME);
    assert_int_equal(camera.frame.number, number);
    assert_int_equal(camera.frame.format, format);
    float seen[AREA];
    pixels_to_float(seen, camera.frame.pixels, format, AREA);
    assert_memory_equal(seen, values + (number - 1) % FRAMES * AREA, sizeof seen);
}

static void test_frames_repeat_in_the_files_own_type(void **state)
{
    (void)state;
    for (int format = 1; format <= PIXEL_FORMATS; format++) {
        write_cube(format);
        open_camera("path=" PATH " frame_rate=1000");
        assert_int_equal(truncate(PATH, 0), 0); /* everything is loaded by now */
        camera.frame.spin = format % 2;
        int64_t before_ns = clock_now_ns();
        for (int number = 1; number <= 8; number++)
            expect_frame(number, format);
        assert_true(clock_now_ns() - before_ns >= 7 * NS_PER_MS);
        test_camera_close(&camera);
    }
}

static void test_reads_time_out_after_the_end_and_between_slow_frames(void **state)
{
    (void)state;
    write_cube(PIXEL_U16);
    open_camera("path=" PATH " frame_rate=1000 repeat=off");
    for (int number = 1; number <= FRAMES; number++)
        expect_frame(number, PIXEL_U16);
    assert_int_equal(test_camera_poll(&camera), AORTC_READ_TIMEOUT);
    test_camera_close(&camera);

    open_camera("path=" PATH " frame_rate=0.01");
    expect_frame(1, PIXEL_U16);
    assert_int_equal(test_camera_poll(&camera), AORTC_READ_TIMEOUT);
    test_camera_close(&camera);
}

static void test_the_size_comes_from_the_file(void **state)
{
    (void)state;
    write_cube(PIXEL_U8);
    assert_true(test_camera_describe(&camera, &camera_file_driver, 0, HEIGHT, "path=" PATH));
    assert_int_equal(camera.width, WIDTH);
    assert_false(test_camera_describe(&camera, &camera_file_driver, HEIGHT, WIDTH, "path=" PATH));
    assert_contains(camera.error.text, "frames of 5 x 2 pixels");
    assert_contains(camera.error.text, "say 2 x 5");
    assert_false(test_camera_open(&camera, &camera_file_driver, 0, 0, "path=absent.fits"));
    assert_contains(camera.error.text, "absent.fits");
    assert_int_equal(camera.error.key, 0);
}

static void test_the_schedule_neither_drifts_nor_bursts(void **state)
{
    (void)state;
    struct pace pace = pace_at(1e6);
    pace.due_ns = 5000;
    pace_advance(&pace, 5300);
    assert_int_equal(pace.due_ns, 6000);
    pace_advance(&pace, 50300);
    assert_int_equal(pace.due_ns, 51000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_frames_repeat_in_the_files_own_type),
        cmocka_unit_test(test_reads_time_out_after_the_end_and_between_slow_frames),
        cmocka_unit_test(test_the_size_comes_from_the_file),
        cmocka_unit_test(test_the_schedule_neither_drifts_nor_bursts),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
