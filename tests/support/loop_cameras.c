#include "tests/support/loop_cameras.h"

#include "tests/support/lender.h"

#define WIDTH 72 /* of a camera */
#define HEIGHT 130
#define ACTUATORS 21
#define DEEP 8 /* frames in a memory that outlasts a wait for other cameras */

enum { TRANSPOSED = READOUT_ORDERS, SHUFFLED, ORDERS };
enum kind { GRID, SCATTERED, CORRELATED, PYRAMID, KINDS };

struct bench {
    struct loop_rig *rig;
    struct lender lenders[KINDS];
    int count;
    float *pattern;
};

static struct layout layout_of(enum kind kind)
{
    enum { SIDE = 20, PLACES = SIDE * SIDE };
    struct layout layout = kind == SCATTERED ? layout_scattered(WIDTH, HEIGHT, 30, 25, ACTUATORS, 1)
                           : kind == PYRAMID
                               ? layout_scattered(WIDTH, HEIGHT, 4 * PLACES, 1, ACTUATORS, 0)
                               : layout_grid(WIDTH, HEIGHT, kind == GRID ? 6 : 10, ACTUATORS);
    if (kind == SCATTERED) /* too large to stage, on a GPU */
        layout.boxes[0] = (struct box){0, 0, WIDTH, HEIGHT};
    for (int i = 0; kind == PYRAMID && i < layout.box_count; i++)
        layout.boxes[i] = (struct box){3 + i / PLACES % 2 * 40 + i % SIDE,
                                       5 + i / PLACES / 2 * 41 + i % PLACES / SIDE, 1, 1};
    layout.sensor_count = 1;
    layout.sensors[0] = (struct sensor_layout){kind == PYRAMID      ? SENSOR_PYRAMID_SLOPES
                                               : kind == CORRELATED ? SENSOR_CORRELATION
                                                                    : SENSOR_CENTROID,
                                               layout.box_count};
    return layout;
}

static struct readout_map map_of(int order)
{
    struct readout_map map;
    struct error error;
    assert_succeeds(readout_order_make(&map, order < READOUT_ORDERS ? order : ORDER_TOP_DOWN, WIDTH,
                                       HEIGHT, &error),
                    error);
    float *indices = map.indices.values;
    struct random random = {1};
    for (int i = 0; i < WIDTH * HEIGHT; i++) {
        int other = order == SHUFFLED ? random_below(&random, i + 1) : i,
            turned = i % WIDTH * HEIGHT + i / WIDTH;
        float index = order == TRANSPOSED ? (float)turned : indices[i];
        indices[i] = indices[other];
        indices[other] = index;
    }
    if (order == TRANSPOSED)
        map = (struct readout_map){map.indices, HEIGHT, WIDTH};
    if (order == ORDER_TOP_DOWN)
        array_free(&map.indices);
    return map;
}

/* Correlation needs a peak that is no matter of rounding. */
static void add_spots(struct bench *bench)
{
    struct scene *scene = bench->rig->scene;
    int width = scene->layout.width;
    scene->sensor.pattern = bench->pattern = must_allocate((size_t)width * HEIGHT, sizeof(float));
    for (int i = 0; i < MAX_SENSORS; i++)
        scene->sensor.levels[i].search = 2;
    for (int format = 0; format < PIXEL_FORMATS; format++) {
        struct scene_frame *frame = bench->rig->frames[format];
        for (int i = 0; i < width * HEIGHT; i++) {
            bool spot = i % width % WIDTH % 10 == 5 && i / width % 10 == 4;
            bench->pattern[i] = spot;
            frame->values[i] = spot ? 255 : fmodf(fabsf(truncf(frame->values[i])), 128);
        }
        scene_solve(scene, frame);
    }
    bench->rig->spec.sensor = scene->sensor;
}

/* A camera for each kind of sensor from `first`, side by side. */
static void bench_open(struct bench *bench, void *engine, enum kind first, int count,
                       const int *orders, int frames, size_t offset)
{
    loop_rig_set_up(&engine);
    *bench = (struct bench){engine, .count = count};
    struct layout all = {count * WIDTH, HEIGHT,
                         must_allocate((size_t)count * WIDTH * HEIGHT, sizeof *all.boxes),
                         .actuators = ACTUATORS};
    for (int i = 0; i < count; i++) {
        struct layout one = layout_of(first + i);
        for (struct box *box = one.boxes; box < one.boxes + one.box_count; box++)
            all.boxes[all.box_count++] =
                (struct box){i * WIDTH + box->x, box->y, box->width, box->height};
        all.sensors[all.sensor_count++] = one.sensors[0];
        free(one.boxes);
        lender_open(&bench->lenders[i], (struct box){i * WIDTH, 0, WIDTH, HEIGHT},
                    map_of(orders[i]), frames, offset);
    }
    struct loop_spec *spec = &bench->rig->spec;
    loop_rig_prepare(bench->rig, all);
    add_spots(bench);
    spec->camera = bench->lenders->camera;
    spec->cameras = (struct joined_spec){count > 1 ? count : 0, .rule = MATCH_NUMBER};
    for (int i = 0; i < count; i++) {
        const struct lender *lender = &bench->lenders[i];
        spec->cameras.members[i] =
            (struct joined_member){lender->camera, lender->map.raw_width, lender->map.raw_height,
                                   .wish.core = THREAD_ANY_CORE};
    }
    spec->settings.leak = 1;
    spec->start_closed = true;
    loop_rig_start(bench->rig);
}

static void bench_close(struct bench *bench)
{
    loop_rig_tear_down((void **)&bench->rig);
    for (int i = 0; i < bench->count; i++)
        lender_close(&bench->lenders[i]);
    free(bench->pattern);
}

static void send_frame(struct bench *bench, const struct scene_frame *frame, int strips)
{
    for (int i = 0; i < bench->count; i++)
        lender_begin(&bench->lenders[i], frame->format);
    for (int strip = 1; strip <= strips; strip++)
        for (struct lender *lender = bench->lenders; lender < bench->lenders + bench->count;
             lender++)
            lender_deliver(lender, frame, lender->map.raw_height * strip / strips);
}

/* The slopes, the command and the telemetry's pixels are those of the true image. */
static void assert_answered(struct bench *bench, int format, int strips)
{
    struct loop_rig *rig = bench->rig;
    const struct scene_frame *frame = rig->frames[format % PIXEL_FORMATS];
    uint64_t index = ring_count(loop_records(rig->loop));
    send_frame(bench, frame, strips);
    const struct telemetry_record *record = loop_rig_record(rig, index);
    assert_int_equal(record->frame, bench->lenders->number);
    float product[ACTUATORS];
    for (int i = 0; i < ACTUATORS; i++)
        product[i] =
            (rig->flat[i] - record->values[rig->scene->slope_count + i]) / rig->spec.settings.gain;
    scene_assert_answer(rig->scene, frame, record->values, product);
    size_t bytes = sizeof(struct telemetry_pixels) + HEIGHT * frame->row_bytes;
    struct telemetry_pixels *entry = aligned_alloc(CACHE_LINE, ROUND_UP(bytes, CACHE_LINE));
    assert_int_equal(ring_read(loop_pixels(rig->loop), index, entry, bytes), RING_OK);
    assert_memory_equal(entry->pixels, frame->pixels, HEIGHT * frame->row_bytes);
    free(entry);
}

static void assert_every_format(struct bench *bench)
{
    for (int format = 0; format < PIXEL_FORMATS; format++) {
        assert_answered(bench, format, 1);
        assert_answered(bench, format, 3 + 2 * format);
    }
}

/* Only a frame that the engine has borrowed is asked about once more than its copy needs. */
static void await_borrowing(struct bench *bench)
{
    struct lender *lender = bench->lenders;
    int for_the_copy = bench->count > 1;
    lender->asked_by_others = 0;
    if (strcmp(bench->rig->engine, "cuda") == 0)
        loop_rig_await((assert_answered(bench, 0, 1),
                        atomic_exchange(&lender->asked_by_others, 0) > for_the_copy));
}

static const int top_down[KINDS] = {ORDER_TOP_DOWN};

static void every_sensor_sees_the_true_image_in_any_order(void **engine)
{
    for (enum kind kind = 0; kind < KINDS; kind++)
        for (int order = ORDER_MIDDLE_OUT; order < ORDERS; order++) {
            struct bench bench;
            bench_open(&bench, *engine, kind, 1, &order, DEEP, 0);
            assert_answered(&bench, kind + order, 1);
            assert_answered(&bench, PIXEL_U16 - PIXEL_U8, 7);
            bench_close(&bench);
        }
}

static void every_sensor_reads_lent_frames_however_they_are_aligned(void **engine)
{
    for (enum kind kind = 0; kind < KINDS; kind++)
        for (size_t offset = 0; offset <= 8; offset += 8) {
            struct bench bench;
            bench_open(&bench, *engine, kind, 1, top_down, 1, offset);
            await_borrowing(&bench);
            assert_every_format(&bench);
            bench_close(&bench);
        }
}

static void joined_cameras_lend_or_have_orders_of_their_own(void **engine)
{
    static const int mixed[KINDS] = {ORDER_OCAM2, ORDER_TOP_DOWN, TRANSPOSED, ORDER_MIDDLE_OUT};
    for (int turn = 0; turn < 3; turn++) {
        struct bench bench;
        bench_open(&bench, *engine, 0, KINDS, turn < 2 ? top_down : mixed, turn ? 1 : DEEP, 64);
        if (turn == 0)
            await_borrowing(&bench);
        assert_every_format(&bench);
        assert_every_format(&bench); /* by now from the readers' own memory, where it is theirs */
        bench_close(&bench);
    }
}

static void a_torn_frame_is_never_used_and_a_good_copy_always(void **engine)
{
    struct bench bench;
    struct lender *lender = bench.lenders;
    bench_open(&bench, *engine, GRID, 1, top_down, 1, 0);
    await_borrowing(&bench);
    uint64_t commands = bench.rig->mirror.commands;
    lender->torn_for_reader = lender->torn_for_others = true;
    send_frame(&bench, bench.rig->frames[0], 2);
    loop_rig_await(loop_rig_status(bench.rig).frames_lost == 1);
    lender->torn_for_reader = false;
    assert_every_format(&bench);
    assert_int_equal(bench.rig->mirror.commands, commands + 2UL * PIXEL_FORMATS);
    assert_int_equal(loop_rig_status(bench.rig).frames_lost, 1);
    bench_close(&bench);
}

static void a_memory_is_let_go_once_another_is_lent(void **engine)
{
    struct bench bench;
    struct lender *lender = bench.lenders;
    bench_open(&bench, *engine, GRID, 1, top_down, DEEP, 0);
    for (int turn = 0; turn < 4; turn++) {
        lender->current = &lender->memories[turn % 2];
        const int *former = &lender->memories[!(turn % 2)].memory.holders;
        loop_rig_await(
            (assert_answered(&bench, turn, 2), __atomic_load_n(former, __ATOMIC_ACQUIRE) == 0));
        await_borrowing(&bench);
        assert_true(__atomic_load_n(&lender->current->memory.holders, __ATOMIC_ACQUIRE) > 0);
    }
    bench_close(&bench);
}

static void a_frame_that_is_half_lent_outlasts_a_new_engine(void **engine)
{
    for (int order = ORDER_TOP_DOWN; order <= ORDER_MIDDLE_OUT; order++) {
        struct bench bench;
        struct error error;
        bench_open(&bench, *engine, GRID, 1, &order, DEEP, 0);
        struct loop_rig *rig = bench.rig;
        loop_rig_request(rig, LOOP_OPEN);
        lender_begin(bench.lenders, rig->frames[0]->format);
        lender_deliver(bench.lenders, rig->frames[0], HEIGHT / 2);
        rig->spec.start_closed = false;
        assert_succeeds(
            loop_suspend(rig->loop, &error) && loop_resume(rig->loop, &rig->spec, &error), error);
        lender_deliver(bench.lenders, rig->frames[0], HEIGHT);
        assert_true(scene_slope_error(rig->scene, rig->frames[0],
                                      loop_rig_record(rig, 0)->values) <= SLOPE_TOLERANCE_PX);
        bench_close(&bench);
    }
}

int loop_cameras_run(char *engine)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(every_sensor_sees_the_true_image_in_any_order, engine),
        cmocka_unit_test_prestate(every_sensor_reads_lent_frames_however_they_are_aligned, engine),
        cmocka_unit_test_prestate(joined_cameras_lend_or_have_orders_of_their_own, engine),
        cmocka_unit_test_prestate(a_torn_frame_is_never_used_and_a_good_copy_always, engine),
        cmocka_unit_test_prestate(a_memory_is_let_go_once_another_is_lent, engine),
        cmocka_unit_test_prestate(a_frame_that_is_half_lent_outlasts_a_new_engine, engine),
    };
    return cmocka_run_group_tests_name(engine, tests, NULL, NULL);
}
