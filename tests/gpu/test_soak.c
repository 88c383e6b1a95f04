/* A million frames through one launch of the persistent kernel, every one of them checked.
 * An argument sets another count, as compute-sanitizer needs. */
#include "base/os/clock.h"
#include "tests/support/scene.h"
#include "tests/support/test.h"

#define VARIETY 11 /* frames that take turns: prime to the slots, so that stale pixels show */
#define ABANDON_ONE_IN 50

static int frame_count = 1000000;

static void deliver(struct engine *engine, int slot, const struct scene_frame *frame, int from,
                    int to)
{
    size_t offset = from * frame->row_bytes;
    memcpy((char *)engine_pixels(engine, slot) + offset, (char *)frame->pixels + offset,
           (to - from) * frame->row_bytes);
    engine_announce(engine, slot, frame->format, to);
}

static void start_with_rows(struct engine *engine, int slot, const struct scene_frame *frame,
                            int rows)
{
    engine_announce(engine, slot, frame->format, 0);
    engine_start(engine, (struct engine_job){.slot = slot});
    deliver(engine, slot, frame, 0, rows);
}

static void await_product(struct engine *engine, int number)
{
    int64_t deadline_ns = clock_now_ns() + 60 * NS_PER_S;
    enum engine_progress progress;
    while ((progress = engine_poll(engine)) == ENGINE_BUSY && clock_now_ns() < deadline_ns) {
    }
    require(progress == ENGINE_DONE, "frame %d was not answered", number);
}

static void run_frame(struct engine *engine, struct scene *scene, const struct scene_frame *frame,
                      int number)
{
    int slot = number % ENGINE_SLOTS, height = scene->layout.height;
    int split = random_below(&scene->random, height);
    start_with_rows(engine, slot, frame, split);
    deliver(engine, slot, frame, split, height);
    await_product(engine, number);
    double product_error = scene_product_error(scene, frame, engine_product(engine));
    require(product_error <= PRODUCT_TOLERANCE, "frame %d: product off by %g", number,
            product_error);
    assert_true(engine_finish(engine));
    double slope_error = scene_slope_error(scene, frame, engine_slopes(engine));
    require(slope_error <= SLOPE_TOLERANCE_PX, "frame %d: slopes off by %g", number, slope_error);
}

static void test_every_frame_is_right_through_a_wrap_and_abandoned_frames(void **state)
{
    (void)state;
    struct scene *scene = scene_create(layout_named("lab"), 1);
    struct scene_frame *frames[VARIETY];
    for (int i = 0; i < VARIETY; i++)
        frames[i] = scene_frame_create(scene, PIXEL_U16);
    struct engine_spec spec = scene_spec(scene, "cuda");
    spec.timeout_ns = 60 * NS_PER_S;
    spec.first_ticket = UINT32_MAX - frame_count / 2;
    struct error error;
    struct engine *engine = engine_create(&spec, &error);
    assert_succeeds(engine, error);
    scene_load(scene, engine, 0, 0);

    for (int number = 0; number < frame_count; number++) {
        if (random_below(&scene->random, ABANDON_ONE_IN) == 0) {
            start_with_rows(engine, number % ENGINE_SLOTS, frames[(number + 1) % VARIETY],
                            scene->layout.height / 2);
            assert_int_equal(engine_poll(engine), ENGINE_NEEDS_ROWS);
            assert_true(engine_finish(engine));
        }
        run_frame(engine, scene, frames[number % VARIETY], number);
    }

    /* Only a kernel that has really left makes room for another. */
    engine_destroy(engine);
    engine = engine_create(&spec, &error);
    assert_succeeds(engine, error);
    scene_load(scene, engine, 0, 0);
    run_frame(engine, scene, frames[0], 0);
    engine_destroy(engine);
    for (int i = 0; i < VARIETY; i++)
        scene_frame_destroy(frames[i]);
    scene_destroy(scene);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        frame_count = (int)strtol(argv[1], NULL, 10);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_frame_is_right_through_a_wrap_and_abandoned_frames),
    };
    return cmocka_run_group_tests_name("soak", tests, NULL, NULL);
}
