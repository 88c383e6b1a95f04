/* The engine contract on each instruction set, and what the CPU engine promises besides. */
#include "base/os/clock.h"
#include "kernels/cpu/routines.h"
#include "tests/support/contract.h"
#include "tests/support/rig.h"
#include "tests/support/test.h"

#include <float.h>
#include <malloc.h>
#include <sched.h>
#include <stdio.h>

#ifdef __SANITIZE_THREAD__
#define LARGEST_EXTENT CONTRACT_USUAL /* its shadow of a large matrix takes gigabytes */
#else
#define LARGEST_EXTENT CONTRACT_LARGE
#endif

/* Rows are wiped as soon as the engine asks for more, so it must have used them by then. */
static void unsorted_boxes_are_consumed_as_their_rows_arrive(void **state)
{
    struct rig *rig = *state;
    struct layout layout = layout_grid(48, 52, 6, 100);
    layout_shuffle(&layout, 1);
    rig_open(rig, layout);
    struct scene_frame *frame = scene_frame_create(rig->scene, PIXEL_U16);
    rig_start_partly(rig, frame, 0);
    for (int rows = 6; rows < rig->rows_needed; rows += 6) {
        rig_deliver(rig, rows);
        rig_assert_waits(rig);
        memset(engine_pixels(rig->engine, rig->job.slot), 0, rows * frame->row_bytes);
    }
    rig_deliver(rig, rig->rows_needed);
    rig_await(rig);
    rig_assert_answer(rig);
    scene_frame_destroy(frame);
}

static void denormals_are_flushed_inside_the_engine_alone(void **state)
{
#if !defined(__x86_64__)
    skip();
#endif
    struct rig *rig = *state;
    rig_open(rig, layout_grid(32, 32, 8, 100));
    for (int i = 0; i < 100 * rig->scene->slope_count; i++)
        rig->scene->matrix[i] = FLT_MIN / 2;
    scene_load(rig->scene, rig->engine, 0, 0);
    struct scene_frame *frame = scene_frame_create(rig->scene, PIXEL_U16);
    rig_run(rig, frame, 1, true);
    volatile float smallest_normal = FLT_MIN;
    assert_true(smallest_normal / 2 > 0);
    for (int i = 0; i < 100; i++)
        assert_near(rig->product[i], 0, 0);
    scene_frame_destroy(frame);
}

static void reports_its_threads(void **state)
{
    struct rig *rig = *state;
    rig_open(rig, layout_grid(8, 8, 8, 1));
    const struct engine_info *info = engine_info(rig->engine);
    char threads[32];
    snprintf(threads, sizeof threads, ", %d thread", 1 + rig->spec.worker_count);
    assert_contains(info->device, threads);
    assert_int_equal(info->worker_count, rig->spec.worker_count);
    for (int i = 0; i < info->worker_count; i++)
        assert_int_equal(info->workers[i].spins, rig->spec.workers[i].core != THREAD_ANY_CORE);
}

static const struct contract_case own_cases[] = {
    CONTRACT_CASE(unsorted_boxes_are_consumed_as_their_rows_arrive, QUICK),
    CONTRACT_CASE(denormals_are_flushed_inside_the_engine_alone, QUICK),
    CONTRACT_CASE(reports_its_threads, QUICK),
    {0},
};

static struct engine_spec cpu_spec(const char *instructions, int workers)
{
    struct engine_spec spec = {.name = "cpu",
                               .instructions = instructions,
                               .timeout_ns = 30 * NS_PER_S,
                               .worker_count = workers};
    for (int i = 0; i < LESSER(workers, ENGINE_MAX_WORKERS); i++)
        spec.workers[i].core = THREAD_ANY_CORE;
    return spec;
}

static void refuses_what_it_cannot_do(void **state)
{
    (void)state;
    struct error error;
    struct engine_spec spec = cpu_spec("mmx", 0);
    assert_null(engine_create(&spec, &error));
    assert_contains(error.text, "no instruction set 'mmx'");
    spec = cpu_spec(NULL, ENGINE_MAX_WORKERS + 1);
    assert_null(engine_create(&spec, &error));
    assert_contains(error.text, "0 to 63 workers");
}

static double allocated_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (double)(heap.uordblks + heap.hblkhd);
}

static void holds_storage_only_for_a_loaded_matrix(void **state)
{
    struct rig *rig = *state;
    double before = allocated_bytes();
    rig_open(rig, layout_scattered(8, 8, 1000, 2, 4000, 1));
    if (allocated_bytes() == before)
        skip(); /* a sanitizer has replaced malloc */
    double matrix_bytes = sizeof(float) * 2000 * 4000;
    assert_near((allocated_bytes() - before) / matrix_bytes, 2.1, 0.1); /* with the scene's */
    struct error error;
    assert_succeeds(engine_load_matrix(rig->engine, 1, NULL, &error), error);
    engine_unload_matrix(rig->engine, 0);
    assert_near((allocated_bytes() - before) / matrix_bytes, 1.1, 0.1);
}

static void a_consumed_matrix_is_read_before_it_is_wiped(void **state)
{
    struct rig *rig = *state;
    rig->spec.consumes_matrices = true;
    rig_open(rig, layout_scattered(8, 8, 1001, 2, 3001, 1));
    scene_recalibrate(rig->scene);
    struct scene_frame *frame = scene_frame_create(rig->scene, PIXEL_U16);
    scene_load(rig->scene, rig->engine, 0, 0);
    assert_near(rig->scene->matrix[1 << 20], 0, 0);
    rig_assert_frame(rig, frame);
    scene_frame_destroy(frame);
}

static void takes_the_most_workers(void **state)
{
    struct rig *rig = *state;
    rig->spec = cpu_spec(NULL, ENGINE_MAX_WORKERS);
    rig_assert_layout(rig, layout_grid(100, 100, 2, 300));
}

static void skipped(void **state)
{
    (void)state;
    skip();
}

static int skip_visibly(const char *title)
{
    const struct CMUnitTest tests[] = {{.name = title, .test_func = skipped}};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

static int run_contract(const char *instructions, int workers)
{
    char title[64];
    snprintf(title, sizeof title, "cpu, %s, %d workers", instructions, workers);
    struct error error;
    const struct routines *routines = routines_choose(instructions, &error);
    if (!routines)
        return skip_visibly(title);
    bool large = workers && routines == routines_choose(NULL, &error);
    struct engine_spec spec = cpu_spec(instructions, workers);
    return contract_run(title, &spec, large ? LARGEST_EXTENT : CONTRACT_USUAL, own_cases);
}

/* Up to three workers, each on a core of its own, with one core left for this thread. */
static int run_contract_spinning(void)
{
    const char *title = "cpu, spinning workers";
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < 2)
        return skip_visibly(title);
    struct engine_spec spec = cpu_spec(NULL, LESSER(CPU_COUNT(&allowed) - 1, 3));
    for (int core = 0, i = 0; i < spec.worker_count; core++)
        if (CPU_ISSET(core, &allowed))
            spec.workers[i++].core = core;
    return contract_run(title, &spec, CONTRACT_QUICK, own_cases);
}

int main(void)
{
    struct engine_spec spec = cpu_spec(NULL, 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_what_it_cannot_do),
        cmocka_unit_test_prestate_setup_teardown(holds_storage_only_for_a_loaded_matrix, rig_set_up,
                                                 rig_tear_down, &spec),
        cmocka_unit_test_prestate_setup_teardown(a_consumed_matrix_is_read_before_it_is_wiped,
                                                 rig_set_up, rig_tear_down, &spec),
        cmocka_unit_test_prestate_setup_teardown(takes_the_most_workers, rig_set_up, rig_tear_down,
                                                 &spec),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    const char *sets[] = {"avx512", "avx2", "portable"};
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        failures += run_contract(sets[i], 0) + run_contract(sets[i], 3);
    return failures + run_contract_spinning() > 0;
}
