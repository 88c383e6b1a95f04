/* The benchmark's pupils and frames, and that its check of the commands catches faults. */
#include "base/core/common.h"
#include "base/os/clock.h"
#include "bench/harness.h"
#include "bench/stats.h"
#include "tests/support/test.h"

#define MOST_BOXES (176 * 176)

static const struct cores anywhere = {2, {THREAD_ANY_CORE, THREAD_ANY_CORE}, 0};

/* As many boxes as `mcao`, where one of them counts for least. */
static const struct size many_boxes = {"many", 240, 2, 19080, 40, 1000, false};
static const struct sensor_kind centroid = {"centroid", .method = SENSOR_CENTROID};

struct fixture {
    struct workload workload;
    struct take take;
};

static void assert_pupil(const struct size *size)
{
    static struct box boxes[MOST_BOXES];
    int count = pupil_lay_out(boxes, size->side, size->side, size->box_side, size->slopes / 2);
    assert_int_equal(2 * count, size->slopes);
    int left = size->side, right = 0;
    double nearest = INFINITY, farthest = 0;
    for (const struct box *box = boxes; box < boxes + count; box++) {
        assert_true(box == boxes || box->y > box[-1].y || box->x >= box[-1].x + box[-1].width);
        left = LESSER(left, box->x);
        right = GREATER(right, box->x + box->width);
        double radius = hypot(box->x + (box->width - size->side) / 2.0,
                              box->y + (box->height - size->side) / 2.0);
        nearest = LESSER(nearest, radius);
        farthest = GREATER(farthest, radius);
    }
    assert_true(left == 0 && right == size->side);
    assert_true(boxes[0].y == 0 && boxes[count - 1].y + size->box_side == size->side);
    assert_true(nearest > size->box_side && nearest < size->side / 4.0);
    assert_true(farthest < (size->side + size->box_side) / 2.0);
}

static void every_pupil_is_a_ring_that_touches_all_edges(void **state)
{
    (void)state;
    for (int i = 0; i < SIZE_COUNT; i++)
        assert_pupil(&sizes[i]);
}

/* One take through the real loop. It does not matter how many frames are skipped. */
static int play(void **state)
{
    static struct fixture fixture;
    struct error error;
    assert_succeeds(
        workload_from_size(&fixture.workload, &many_boxes, &centroid, true, &anywhere, &error),
        error);
    assert_succeeds(take_allocate(&fixture.take, schedule_room(200, 1), 40, &error), error);
    fixture.take.schedule = schedule_make(200, 7, 1);
    struct loop_spec spec = fixture.workload.spec;
    spec.engine.name = "cpu";
    spec.engine.device = ENGINE_ANY_DEVICE;
    spec.ingest.core = spec.output.core = THREAD_ANY_CORE;
    struct harness *harness = harness_create(&fixture.workload, &spec, &error);
    assert_succeeds(harness, error);
    assert_succeeds(harness_play(harness, &fixture.take, &error), error);
    harness_destroy(harness);
    *state = &fixture;
    return 0;
}

static int clear_away(void **state)
{
    struct fixture *fixture = *state;
    take_free(&fixture->take);
    workload_free(&fixture->workload);
    return 0;
}

/* The lesser of the two errors, so that a fault must show in both. */
static double error_of(const struct workload *workload, const struct samples *samples)
{
    struct error error;
    struct verdict verdict;
    assert_succeeds(verify_samples(workload, samples, &anywhere, &verdict, &error), error);
    return fmin(verdict.error, verdict.steady_error);
}

static void the_loop_passes(void **state)
{
    struct fixture *fixture = *state;
    double error = error_of(&fixture->workload, &fixture->take.samples);
    assert_true(error > 0 && error < 1e-5);
}

static void a_stale_frame_shows(void **state)
{
    struct fixture *fixture = *state;
    struct samples samples = fixture->take.samples;
    samples.frames[samples.count / 2]--;
    assert_true(error_of(&fixture->workload, &samples) > 0.1);
}

static void a_frame_with_another_generations_matrix_shows(void **state)
{
    struct fixture *fixture = *state;
    struct samples samples = fixture->take.samples;
    samples.generations[samples.count / 2]++;
    assert_true(error_of(&fixture->workload, &samples) > 0.1);
}

static void one_wrong_box_shows_even_in_half_precision(void **state)
{
    struct fixture *fixture = *state;
    static struct box boxes[MOST_BOXES];
    struct workload other = fixture->workload;
    memcpy(boxes, other.spec.engine.boxes, other.spec.engine.box_count * sizeof *boxes);
    boxes[17] = boxes[18];
    other.spec.engine.boxes = boxes;
    assert_true(error_of(&other, &fixture->take.samples) > verify_tolerance(ENGINE_FP16));
}

static void every_step_of_the_arithmetic_is_in_use(void **state)
{
    struct fixture *fixture = *state;
    static float zeros[240 * 240], ones[240 * 240];
    for (size_t i = 0; i < COUNT_OF(ones); i++)
        ones[i] = 1;
    struct workload without[6];
    for (size_t i = 0; i < COUNT_OF(without); i++)
        without[i] = fixture->workload;
    without[0].spec.sensor.dark = zeros;
    without[1].spec.sensor.flat_field = ones;
    without[2].spec.sensor.levels[0].threshold = 0;
    without[3].spec.sensor.reference = zeros;
    without[4].spec.shapes[LOOP_FLAT] = zeros;
    without[5].spec.settings.leak = 0;
    for (size_t i = 0; i < COUNT_OF(without); i++)
        assert_true(error_of(&without[i], &fixture->take.samples) > verify_tolerance(ENGINE_FP16));
}

static void nan_and_an_empty_check_are_failures(void **state)
{
    struct fixture *fixture = *state;
    struct samples samples = fixture->take.samples;
    float kept = samples.commands[3];
    samples.commands[3] = NAN;
    double error = error_of(&fixture->workload, &samples);
    samples.commands[3] = kept;
    assert_true(isnan(error));
    samples.count = 0;
    assert_true(isnan(error_of(&fixture->workload, &samples)));
}

static void a_frame_is_the_same_in_strips_and_unlike_the_next(void **state)
{
    const struct workload *workload = &((struct fixture *)*state)->workload;
    static uint16_t whole[240 * 240], strips[240 * 240], next[240 * 240];
    workload_draw(workload, 41, 0, 240, whole);
    workload_draw(workload, 41, 100, 240, strips);
    workload_draw(workload, 41, 0, 100, strips);
    workload_draw(workload, 42, 0, 240, next);
    assert_memory_equal(whole, strips, sizeof whole);
    int same = 0;
    for (size_t i = 0; i < COUNT_OF(whole); i++)
        same += whole[i] == next[i];
    assert_in_range(same, 0, 10);
}

/* Every third frame is skipped, and every tenth that is left is late. */
static void skipped_and_late_frames_are_missed_and_samples_still_spread(void **state)
{
    (void)state;
    struct take take;
    struct error error;
    assert_succeeds(take_allocate(&take, 3100, 1, &error), error);
    take.schedule = schedule_make(1000, 16, 3000);
    take.first_number = 500;
    take_note_command(&take, 499, (float[]){0}, 0);
    take_note_command(&take, 3600, (float[]){0}, 0);
    for (int frame = 0; frame < 3100; frame++)
        if (frame % 3)
            take_note_command(&take, 500 + frame, (float[]){(float)frame},
                              schedule_last_pixel_ns(&take.schedule, frame) +
                                  (frame % 10 ? 20 : 1001) * NS_PER_US);
    assert_int_equal(stats_missed(take.latency_us + take.schedule.warm_up, 3000, 1000), 1200);
    assert_int_equal(take.samples.count, SAMPLES_MAX);
    for (int i = 0; i < SAMPLES_MAX; i++) {
        int frame = (int)take.samples.frames[i] - 500;
        assert_near(frame, 100 + i * 3000.0 / SAMPLES_MAX, 3);
        assert_near(take.samples.commands[i], frame, 0);
        assert_near(take.samples.before[i], frame - (frame % 3 == 1 ? 2 : 1), 0);
    }
    take_free(&take);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pupil_is_a_ring_that_touches_all_edges),
        cmocka_unit_test(the_loop_passes),
        cmocka_unit_test(a_stale_frame_shows),
        cmocka_unit_test(a_frame_with_another_generations_matrix_shows),
        cmocka_unit_test(one_wrong_box_shows_even_in_half_precision),
        cmocka_unit_test(every_step_of_the_arithmetic_is_in_use),
        cmocka_unit_test(nan_and_an_empty_check_are_failures),
        cmocka_unit_test(a_frame_is_the_same_in_strips_and_unlike_the_next),
        cmocka_unit_test(skipped_and_late_frames_are_missed_and_samples_still_spread),
    };
    return cmocka_run_group_tests(tests, play, clear_away);
}
