/* Several cameras as one: the rule that matches their frames, and the joining itself. */
#include "base/os/event.h"
#include "camera/joined.h"
#include "tests/support/test.h"

#include <string.h>

#define PERIOD_NS NS_PER_MS
#define PATIENCE_NS (60 * NS_PER_S)

/* Two cameras that give one frame each at a trigger, the second a little later. */
static int judge(struct match *match, uint64_t first, int first_trigger, uint64_t second,
                 int second_trigger)
{
    const struct stamp stamps[] = {{first, first_trigger * PERIOD_NS},
                                   {second, second_trigger * PERIOD_NS + PERIOD_NS / 4}};
    int verdict = match_judge(match, stamps, PERIOD_NS);
    if (verdict != MATCHED)
        match_note_drop(match, verdict);
    return verdict;
}

static void test_a_shared_count_is_trusted_however_late_a_frame_is(void **state)
{
    (void)state;
    struct match match = {.rule = MATCH_AUTO, .count = 2};
    assert_int_equal(judge(&match, 1, 0, 2, 0), 0);
    for (int n = 2; n < 50; n++)
        assert_int_equal(judge(&match, n, n, n, n + 3), MATCHED);
    assert_int_equal(judge(&match, 51, 51, 50, 53), 1);
}

static void test_unrelated_counts_are_aligned_by_time_and_then_followed(void **state)
{
    (void)state;
    for (enum match_rule rule = MATCH_AUTO; rule <= MATCH_TIME; rule += MATCH_TIME) {
        struct match match = {.rule = rule, .count = 2};
        assert_int_equal(judge(&match, 700, 0, 1, 1), 0);
        assert_int_equal(judge(&match, 701, 1, 1, 1), MATCHED);
        assert_int_equal(judge(&match, 702, 2, 2, 4), MATCHED); /* one late frame is no drift */
        assert_int_equal(judge(&match, 703, 3, 4, 4), 0);       /* the second lost a frame */
        match_note_restart(&match);
        assert_int_equal(judge(&match, 710, 10, 1, 9), 1);
        assert_int_equal(judge(&match, 710, 10, 2, 10), MATCHED);
    }
}

static void test_by_time_near_numbers_prove_nothing(void **state)
{
    (void)state;
    struct match match = {.rule = MATCH_TIME, .count = 2};
    assert_int_equal(judge(&match, 1, 0, 1, 2), 0);
    assert_int_equal(judge(&match, 3, 2, 1, 2), MATCHED);
}

static void test_a_missed_trigger_is_mended_after_eight_frames(void **state)
{
    (void)state;
    struct match match = {.rule = MATCH_TIME, .count = 2};
    assert_int_equal(judge(&match, 1, 1, 1, 1), MATCHED);
    for (int n = 2; n < 10; n++)
        assert_int_equal(judge(&match, n, n, n, n + 1), MATCHED);
    assert_int_equal(judge(&match, 10, 10, 10, 11), 0);
    assert_int_equal(judge(&match, 11, 11, 10, 11), MATCHED);
}

static void test_by_number_a_wrap_drops_the_old_frame_and_nothing_is_learnt(void **state)
{
    (void)state;
    struct match match = {.rule = MATCH_NUMBER, .count = 2};
    assert_int_equal(judge(&match, 0, 1, 65535, 0), 1);
    assert_int_equal(judge(&match, 0, 1, 0, 1), MATCHED);
    assert_int_equal(judge(&match, UINT64_MAX, 2, 0, 3), 0);
    for (int n = 0; n < 100; n++)
        assert_int_not_equal(judge(&match, n, n + n % 2, 1000 + n, n), MATCHED);
}

static void test_counts_that_drift_apart_are_aligned_afresh(void **state)
{
    (void)state;
    struct match match = {.rule = MATCH_AUTO, .count = 2};
    assert_int_equal(judge(&match, 1, 1, 1, 1), MATCHED);
    int n = 20;
    for (; judge(&match, n, n, n - 6, n) != MATCHED; n++) {
        match_note_drop(&match, 0); /* too far ahead */
        assert_true(n < 40);
    }
    assert_true(n >= 27);
}

/* A camera that does what the test says, one act at a time. Pixels are number + 10 row + column. */
struct puppet {
    int width, height;
    enum aortc_pixel_format format;
    int written;
    struct act {
        uint64_t number;
        int rows; /* fewer than all leave the frame open; -1 breaks it, -2 loses the camera */
    } act;
    atomic_bool acting;
    struct event cue;
    _Atomic uint64_t beat;
};

static enum aortc_read_result puppet_read(void *device, struct aortc_frame *frame, int64_t wait_ns)
{
    struct puppet *puppet = device;
    uint32_t seen = event_read(&puppet->cue);
    if (!puppet->acting) {
        event_wait(&puppet->cue, seen, clock_now_ns() + wait_ns);
        return AORTC_READ_TIMEOUT;
    }
    struct act act = puppet->act;
    size_t bytes = pixel_bytes((enum pixel_format)puppet->format);
    for (; puppet->written < act.rows * puppet->width; puppet->written++) {
        int row = puppet->written / puppet->width, column = puppet->written % puppet->width;
        pixels_from_float((char *)frame->pixels + bytes * puppet->written,
                          (enum pixel_format)puppet->format,
                          &(float){act.number + 10.0F * row + column}, 1);
    }
    frame->format = puppet->format;
    frame->number = act.number;
    frame->rows_ready(frame, act.rows);
    bool open = act.rows >= 0 && act.rows < puppet->height;
    puppet->written = open ? puppet->written : 0;
    puppet->acting = false;
    if (act.rows == -2)
        return AORTC_READ_LOST;
    return open ? AORTC_READ_TIMEOUT : act.rows < 0 ? AORTC_READ_DAMAGED : AORTC_READ_FRAME;
}

#define WIDTH 8
#define HEIGHT 6

static struct puppet tall, small;
static struct joined *joined;
static struct aortc_frame frame;
static float room[WIDTH * HEIGHT];
static int rows_seen;

static void note_rows(struct aortc_frame *unused, int rows)
{
    (void)unused;
    struct mosaic mosaic = joined_mosaic(joined);
    mosaic_begin(&mosaic, room, (enum pixel_format)frame.format);
    while (mosaic_copy_band(&mosaic, joined_deliveries(joined)))
        ;
    assert_int_equal(mosaic_rows_copied(&mosaic), rows);
    rows_seen = rows;
}

static void join(enum aortc_pixel_format tall_format, enum aortc_pixel_format small_format)
{
    static const struct aortc_camera_driver driver = {.read = puppet_read};
    const struct thread_wish any = {.core = THREAD_ANY_CORE};
    tall = (struct puppet){.width = 5, .height = HEIGHT, .format = tall_format};
    small = (struct puppet){.width = 3, .height = 4, .format = small_format};
    struct joined_spec spec = {2,
                               MATCH_AUTO,
                               {{{&driver, &tall, NULL}, 5, HEIGHT, 0, any, &tall.beat},
                                {{&driver, &small, NULL}, 3, 4, 0, any, &small.beat}}};
    struct error error;
    joined = joined_create(&spec, &error);
    assert_succeeds(joined, error);
    frame =
        (struct aortc_frame){.pixels = memset(room, 0xff, sizeof room), .rows_ready = note_rows};
    rows_seen = 0;
}

/* Returns once the reader has taken it in. */
static void play(struct puppet *puppet, uint64_t number, int rows)
{
    puppet->act = (struct act){number, rows};
    puppet->acting = true;
    event_signal(&puppet->cue);
    int64_t end_ns = clock_now_ns() + PATIENCE_NS;
    while (puppet->acting) {
        assert_true(clock_now_ns() < end_ns);
        clock_sleep_until(clock_now_ns() + 100 * NS_PER_US);
    }
    for (uint64_t beat = puppet->beat; puppet->beat == beat; event_signal(&puppet->cue))
        clock_sleep_until(clock_now_ns() + 100 * NS_PER_US);
}

/* Reads until there is news, or nothing more to drop. */
static enum aortc_read_result next(void)
{
    struct camera camera = joined_camera(joined);
    enum aortc_read_result result = AORTC_READ_TIMEOUT;
    for (int i = 0; i < 16 && result == AORTC_READ_TIMEOUT; i++)
        result = camera.driver->read(camera.device, &frame, 0);
    return result;
}

static void check_rows(uint64_t number, int rows)
{
    float values[HEIGHT][WIDTH];
    pixels_to_float(*values, room, (enum pixel_format)frame.format, COUNT_OF(room));
    for (int y = 0; y < rows; y++)
        for (int x = 0; x < WIDTH; x++)
            assert_near(values[y][x], x >= 5 && y >= 4 ? 0 : number + 10.0 * y + x % 5, 0);
}

static void expect_frame(uint64_t number)
{
    assert_int_equal(next(), AORTC_READ_FRAME);
    assert_int_equal(frame.number, number);
    note_rows(&frame, HEIGHT);
    check_rows(number, HEIGHT);
}

static struct joined_report report_of(int camera)
{
    struct joined_report reports[MAX_CAMERAS];
    assert_int_equal(joined_report(joined, reports), 2);
    return reports[camera];
}

static void test_rows_are_passed_on_as_all_cameras_deliver_them(void **state)
{
    (void)state;
    static const int formats[][3] = {{PIXEL_U8, PIXEL_U8, PIXEL_U8},
                                     {PIXEL_U8, PIXEL_U16, PIXEL_U16},
                                     {PIXEL_I16, PIXEL_U8, PIXEL_I16},
                                     {PIXEL_U16, PIXEL_I16, PIXEL_F32},
                                     {PIXEL_F32, PIXEL_U8, PIXEL_F32}};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        join(formats[i][0], formats[i][1]);
        const struct {
            struct puppet *puppet;
            int rows, joined_rows;
        } steps[] = {{&tall, 3, 0}, {&small, 2, 2}, {&small, 4, 3}, {&tall, 5, 5}};
        for (size_t step = 0; step < COUNT_OF(steps); step++) {
            play(steps[step].puppet, 7, steps[step].rows);
            assert_int_equal(next(), AORTC_READ_TIMEOUT);
            assert_int_equal(rows_seen, steps[step].joined_rows);
            if (rows_seen)
                check_rows(7, rows_seen);
        }
        play(&tall, 7, HEIGHT);
        expect_frame(7);
        assert_int_equal(frame.format, formats[i][2]);
        joined_destroy(joined);
    }
}

static void test_rows_of_a_wrong_guess_are_withdrawn_and_the_next_frame_is_kept(void **state)
{
    (void)state;
    join(AORTC_PIXEL_U16, AORTC_PIXEL_U16);
    play(&tall, 1, HEIGHT);
    play(&small, 2, 2);
    assert_int_equal(next(), AORTC_READ_TIMEOUT);
    assert_int_equal(rows_seen, 2);
    play(&small, 2, 4);
    play(&tall, 2, HEIGHT);
    assert_int_equal(next(), AORTC_READ_DAMAGED);
    expect_frame(2);
    assert_int_equal(report_of(0).unmatched, 1);
    assert_int_equal(report_of(1).unmatched, 0);
    joined_destroy(joined);
}

static void test_a_frame_that_both_cameras_break_is_one_damaged_frame(void **state)
{
    (void)state;
    join(AORTC_PIXEL_U16, AORTC_PIXEL_U16);
    play(&tall, 1, -1);
    play(&small, 1, -1);
    assert_int_equal(next(), AORTC_READ_DAMAGED);
    assert_int_equal(next(), AORTC_READ_TIMEOUT);
    play(&tall, 2, HEIGHT);
    play(&small, 2, 4);
    expect_frame(2);
    assert_int_equal(report_of(0).lost + report_of(1).lost, 2);
    joined_destroy(joined);
}

static void test_a_silent_camera_is_named_and_the_others_go_on(void **state)
{
    (void)state;
    join(AORTC_PIXEL_U8, AORTC_PIXEL_U16);
    play(&tall, 1, HEIGHT);
    play(&small, 1, 4);
    expect_frame(1);
    assert_int_equal(joined_missing(joined), 3);
    for (int n = 2; n <= 20; n++) {
        play(&tall, n, HEIGHT);
        assert_int_equal(next(), AORTC_READ_TIMEOUT);
    }
    assert_int_equal(joined_missing(joined), 2);
    play(&small, 21 - MATCH_LEAD, 4); /* as late as it may be */
    expect_frame(21 - MATCH_LEAD);
    assert_int_equal(report_of(0).unmatched, 19 - MATCH_LEAD);
    assert_int_equal(report_of(1).lost, 19 - MATCH_LEAD);
    joined_destroy(joined);
}

static void test_a_lost_camera_is_reported_when_it_returns(void **state)
{
    (void)state;
    join(AORTC_PIXEL_U16, AORTC_PIXEL_U16);
    play(&small, 0, -2);
    play(&tall, 1, HEIGHT);
    assert_int_equal(next(), AORTC_READ_TIMEOUT);
    play(&small, 1, 4);
    assert_int_equal(next(), AORTC_READ_LOST);
    assert_int_equal(joined_returned(joined), 2);
    expect_frame(1);
    joined_destroy(joined);
}

static void test_each_camera_saturates_at_its_own_level(void **state)
{
    (void)state;
    join(AORTC_PIXEL_U16, AORTC_PIXEL_U8);
    play(&tall, 223, HEIGHT);
    play(&small, 223, 4);
    expect_frame(223);
    assert_int_equal(joined_count_saturated(joined, room, PIXEL_U16, (float[]){275, 0}), 4);
    assert_int_equal(report_of(0).saturated, 3);
    assert_int_equal(report_of(1).saturated, 1);
    joined_destroy(joined);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_shared_count_is_trusted_however_late_a_frame_is),
        cmocka_unit_test(test_unrelated_counts_are_aligned_by_time_and_then_followed),
        cmocka_unit_test(test_by_time_near_numbers_prove_nothing),
        cmocka_unit_test(test_a_missed_trigger_is_mended_after_eight_frames),
        cmocka_unit_test(test_by_number_a_wrap_drops_the_old_frame_and_nothing_is_learnt),
        cmocka_unit_test(test_counts_that_drift_apart_are_aligned_afresh),
        cmocka_unit_test(test_rows_are_passed_on_as_all_cameras_deliver_them),
        cmocka_unit_test(test_rows_of_a_wrong_guess_are_withdrawn_and_the_next_frame_is_kept),
        cmocka_unit_test(test_a_frame_that_both_cameras_break_is_one_damaged_frame),
        cmocka_unit_test(test_a_silent_camera_is_named_and_the_others_go_on),
        cmocka_unit_test(test_a_lost_camera_is_reported_when_it_returns),
        cmocka_unit_test(test_each_camera_saturates_at_its_own_level),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
