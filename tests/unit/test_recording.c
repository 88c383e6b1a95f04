#include "base/core/pixel.h"
#include "base/files/atomic_file.h"
#include "base/files/fits.h"
#include "base/files/recording.h"
#include "tests/support/scratch.h"
#include "tests/support/test.h"

#include <sys/stat.h>

#define FIRST_FRAME (1ll << 40)
#define PIXELS 6

static struct error error;
static struct ring_geometry size;
static struct recording *recording;

static void begin(size_t slopes, size_t actuators, enum recording_pixels pixels)
{
    size = (struct ring_geometry){3, 2, slopes, actuators};
    recording = recording_create(
        "out",
        &(struct recording_spec){size, pixels, "control.gain = 0.4\n", .calibration = "2024-01-05"},
        &error);
}

static float pixel_value(enum pixel_format format, uint64_t index, size_t i)
{
    static const float offsets[] = {[PIXEL_U16] = 65000, [PIXEL_I16] = -300, [PIXEL_F32] = 0.5F};
    return offsets[format] + 10 * index + i;
}

/* Each value is its own place among all the records' values. A format of 0 gives no pixels. */
static bool add(uint64_t index, uint64_t frame, enum pixel_format format)
{
    size_t width = size.slopes + size.actuators;
    struct telemetry_record *record =
        calloc(1, telemetry_record_bytes(size.slopes, size.actuators));
    struct telemetry_pixels *pixels = calloc(1, telemetry_pixels_bytes(size, PIXEL_F32));
    require(record && pixels, "no memory");
    *record = (struct telemetry_record){
        .frame = FIRST_FRAME + frame, .light = index + 0.5F, .saturated = index};
    for (size_t i = 0; i < width; i++)
        record->values[i] = index * width + i;
    float values[PIXELS];
    for (size_t i = 0; i < PIXELS; i++)
        values[i] = pixel_value(format, index, i);
    pixels->format = format;
    if (format)
        pixels_from_float(pixels->pixels, format, values, PIXELS);
    bool done = recording_add(recording, index, record, format ? pixels : NULL, &error);
    free(record);
    free(pixels);
    return done;
}

static fitsfile *finish(void)
{
    assert_succeeds(recording_finish(recording, &error), error);
    assert_int_equal(scratch_count_files(), 1);
    fitsfile *file;
    assert_int_equal(fits_open_diskfile(&file, "out", READONLY, &(int){0}), 0);
    return file;
}

static double key(fitsfile *file, char *hdu, const char *name)
{
    int status = 0;
    double number = NAN;
    if (hdu)
        fits_movnam_hdu(file, ANY_HDU, hdu, 0, &status);
    else
        fits_movabs_hdu(file, 1, NULL, &status);
    assert_int_equal(fits_read_key_dbl(file, name, &number, NULL, &status), 0);
    return number;
}

static double cell(fitsfile *file, char *name, size_t row)
{
    int status = 0, column = 0;
    double number = NAN;
    fits_movnam_hdu(file, BINARY_TBL, "FRAMES", 0, &status);
    fits_get_colnum(file, CASESEN, name, &column, &status);
    fits_read_col(file, TDOUBLE, column, row + 1, 1, 1, NULL, &number, NULL, &status);
    assert_int_equal(status, 0);
    return number;
}

/* Of the image last named. */
static float value(fitsfile *file, size_t at)
{
    float number = NAN;
    assert_int_equal(fits_read_img(file, TFLOAT, at + 1, 1, NULL, &number, NULL, &(int){0}), 0);
    return number;
}

static void assert_image(fitsfile *file, char *name, size_t frames, size_t first, size_t count)
{
    assert_int_equal(key(file, name, "NAXIS1"), count);
    assert_int_equal(key(file, name, "NAXIS2"), frames);
    for (size_t at = 0; at < frames * count; at++) {
        size_t expected = at / count * (size.slopes + size.actuators) + first + at % count;
        assert_near(value(file, at), expected, 0);
    }
}

static void assert_frames(size_t frames)
{
    fitsfile *file = finish();
    char calibration[FLEN_VALUE];
    assert_int_equal(fits_read_key_str(file, "CALIB", calibration, NULL, &(int){0}), 0);
    assert_string_equal(calibration, "2024-01-05");
    assert_image(file, "SLOPES", frames, 0, size.slopes);
    assert_image(file, "COMMANDS", frames, size.slopes, size.actuators);
    assert_int_equal(key(file, "FRAMES", "NAXIS2"), frames);
    for (size_t row = 0; row < frames; row++) {
        assert_int_equal(cell(file, "FRAME", row), FIRST_FRAME + row);
        assert_int_equal(cell(file, "SATURATED", row), row);
        assert_near(cell(file, "LIGHT", row), row + 0.5, 0);
    }
    fits_close_file(file, &(int){0});
}

static void any_shape_comes_back(void **state)
{
    (void)state;
    const size_t shapes[][3] = {{300, 416, 241}, {5, 0, 3}, {5, 6, 0},
                                {5, 0, 0},       {0, 4, 2}, {90, 8, 8}};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        begin(shapes[i][1], shapes[i][2], RECORDING_NO_PIXELS);
        for (size_t frame = 0; frame < shapes[i][0]; frame++)
            assert_succeeds(add(frame, frame, 0), error);
        assert_frames(shapes[i][0]);
    }
}

static void gaps_are_marked(void **state)
{
    (void)state;
    /* The loop misses 2; the reader 3; both 1 and 4; the camera restarts, then does so unread. */
    const uint64_t rows[][3] = {{7, 100, 0},  {8, 101, 0}, {9, 104, 2}, {13, 108, 3},
                                {18, 114, 5}, {19, 1, 0},  {22, 0, 2}};
    begin(2, 1, RECORDING_NO_PIXELS);
    for (size_t row = 0; row < 7; row++)
        assert_succeeds(add(rows[row][0], rows[row][1], 0), error);
    fitsfile *file = finish();
    for (size_t row = 0; row < 7; row++) {
        assert_int_equal(cell(file, "RECORD", row), rows[row][0]);
        assert_int_equal(cell(file, "MISSED", row), rows[row][2]);
    }
    assert_int_equal(key(file, NULL, "MISSED"), 12);
    assert_int_equal(key(file, NULL, "UNREAD"), 9);
    fits_close_file(file, &(int){0});
}

static void assert_planes(enum pixel_format format, enum recording_pixels mode)
{
    bool all = mode == RECORDING_ALL_PIXELS;
    begin(2, 1, mode);
    for (size_t row = 0; row < 3; row++)
        assert_succeeds(add(row, row, row == 1 ? 0 : format), error);
    assert_false(add(3, 3, format % PIXEL_FORMATS + 1));
    assert_contains(error.text, "pixel format has changed");
    fitsfile *file = finish();
    assert_int_equal(key(file, NULL, "PIXLOST"), all);
    assert_near(cell(file, "PLANE", 1), -1, 0);
    size_t last = cell(file, "PLANE", 2);
    assert_int_equal(last, all ? 2 : 1);
    assert_int_equal(key(file, "PIXELS", "NAXIS3"), last + 1);
    for (size_t i = 0; i < PIXELS; i++) {
        assert_near(value(file, i), pixel_value(format, 0, i), 0);
        assert_near(value(file, PIXELS + i), all ? 0 : pixel_value(format, 2, i), 0);
        assert_near(value(file, last * PIXELS + i), pixel_value(format, 2, i), 0);
    }
    fits_close_file(file, &(int){0});
}

static void pixels_keep_their_type_and_their_frame(void **state)
{
    (void)state;
    for (enum pixel_format format = 1; format <= PIXEL_FORMATS; format++) {
        assert_planes(format, RECORDING_ALL_PIXELS);
        assert_planes(format, RECORDING_SOME_PIXELS);
    }
}

static void a_full_disk_keeps_the_frames_that_fitted(void **state)
{
    (void)state;
    for (size_t bytes = (size_t)10 * FITS_BLOCK; bytes < 300000; bytes += 14401) {
        scratch_limit_bytes(bytes);
        begin(8, 3, RECORDING_NO_PIXELS);
        size_t frames = 0;
        while (add(frames, frames, 0))
            frames++;
        assert_contains(error.text, "File too large");
        assert_frames(frames);
        struct stat file;
        assert_int_equal(stat("out", &file), 0);
        assert_in_range(file.st_size, bytes - (size_t)3 * FITS_BLOCK, bytes);
    }
}

static void no_room_for_a_frame_keeps_the_old_file(void **state)
{
    (void)state;
    scratch_write("out", "old", 3);
    for (size_t bytes = 1439; bytes < (size_t)10 * FITS_BLOCK; bytes += 1440) {
        scratch_limit_bytes(bytes);
        begin(8, 3, RECORDING_NO_PIXELS);
        require(!recording || !add(0, 0, 0), "recorded in %zu bytes", bytes);
        assert_int_equal(error.kind, ERROR_RUNTIME);
        recording_discard(recording);
    }
    scratch_assert_content("out", "old");
    assert_int_equal(scratch_count_files(), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(any_shape_comes_back),
        scratch_test(gaps_are_marked),
        scratch_test(pixels_keep_their_type_and_their_frame),
        scratch_test(a_full_disk_keeps_the_frames_that_fitted),
        scratch_test(no_room_for_a_frame_keeps_the_old_file),
    };
    atomic_file_force = true;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
