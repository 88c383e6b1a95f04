#include "base/fits.h"
#include "base/recording.h"
#include "tests/support/scratch.h"
#include "tests/support/test.h"

static struct error error;

/* Each value is its own place among all the records' values. */
static bool record(struct recording_spec spec, size_t frames)
{
    spec.configuration = "control.gain = 0.4\n";
    spec.calibration = "2024-01-05";
    struct recording *recording = recording_create("out", &spec, &error);
    if (!recording)
        return false;
    size_t width = spec.slopes + spec.actuators;
    struct telemetry_record *entry = calloc(1, telemetry_record_bytes(spec.slopes, spec.actuators));
    bool going = entry;
    for (size_t frame = 0; going && frame < frames; frame++) {
        entry->frame = (1ull << 40) + frame;
        for (size_t i = 0; i < width; i++)
            entry->values[i] = frame * width + i;
        going = recording_add(recording, entry, &error);
    }
    free(entry);
    if (going)
        return recording_finish(recording, &error);
    recording_discard(recording);
    return false;
}

static void assert_image(fitsfile *file, char *name, size_t frames, size_t first, size_t count,
                         size_t width)
{
    int status = 0;
    long axes[2] = {-1, -1};
    fits_movnam_hdu(file, IMAGE_HDU, name, 0, &status);
    fits_get_img_size(file, 2, axes, &status);
    assert_int_equal(axes[0], count);
    assert_int_equal(axes[1], frames);
    for (size_t at = 0; at < frames * count; at++) {
        size_t expected = at / count * width + first + at % count;
        float value = NAN;
        fits_read_img(file, TFLOAT, at + 1, 1, NULL, &value, NULL, &status);
        assert_near(value, expected, 0);
    }
}

static void assert_round_trip(size_t planned, size_t frames, size_t slopes, size_t actuators)
{
    struct recording_spec spec = {.frames = planned, .slopes = slopes, .actuators = actuators};
    assert_succeeds(record(spec, frames), error);
    fitsfile *file;
    int status = 0;
    char calibration[FLEN_VALUE];
    fits_open_diskfile(&file, "out", READONLY, &status);
    assert_int_equal(fits_read_key_str(file, "CALIB", calibration, NULL, &status), 0);
    assert_string_equal(calibration, "2024-01-05");
    assert_image(file, "SLOPES", frames, 0, slopes, slopes + actuators);
    assert_image(file, "COMMANDS", frames, slopes, actuators, slopes + actuators);
    long rows = -1;
    fits_movnam_hdu(file, BINARY_TBL, "FRAMES", 0, &status);
    fits_get_num_rows(file, &rows, &status);
    assert_int_equal(rows, frames);
    for (long row = 0; row < rows; row++) {
        LONGLONG number = 0;
        fits_read_col(file, TLONGLONG, 1, row + 1, 1, 1, NULL, &number, NULL, &status);
        assert_int_equal(number, (1ull << 40) + row);
    }
    assert_int_equal(fits_close_file(file, &status), 0);
}

static void several_batches(void **state)
{
    (void)state;
    assert_round_trip(4000, 4000, 416, 241);
}

static void no_slopes_or_no_actuators(void **state)
{
    (void)state;
    assert_round_trip(5, 5, 0, 3);
    assert_round_trip(5, 5, 6, 0);
    assert_round_trip(5, 5, 0, 0);
}

static void fewer_frames_than_planned(void **state)
{
    (void)state;
    assert_round_trip(500, 7, 416, 241);
    assert_round_trip(500, 7, 0, 241);
    assert_round_trip(500, 0, 416, 241);
}

static void failures_keep_the_old_file(void **state)
{
    (void)state;
    scratch_write("out", "old", 3);
    struct recording_spec spec = {.frames = 300, .slopes = 8, .actuators = 3};
    assert_false(record(spec, 301));
    assert_contains(error.text, "already has the 300 frames");
    const size_t blocks = 1 + (1 + 4) + (1 + 2) + (1 + 5);
    for (size_t bytes = 1439; bytes < blocks * FITS_BLOCK; bytes += 1440) {
        scratch_limit_bytes(bytes);
        require(!record(spec, 300), "recorded in %zu bytes", bytes);
        assert_int_equal(error.kind, ERROR_RUNTIME);
    }
    scratch_assert_content("out", "old");
    assert_int_equal(scratch_count_files(), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(several_batches),
        scratch_test(no_slopes_or_no_actuators),
        scratch_test(fewer_frames_than_planned),
        scratch_test(failures_keep_the_old_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
