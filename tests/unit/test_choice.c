#include "base/core/common.h"
#include "kernels/choice.h"
#include "tests/support/layout.h"
#include "tests/support/test.h"

#include <stdio.h>

#define ANY ENGINE_ANY_DEVICE

struct question {
    const char *engine;
    int device;
    const char *gpus; /* a letter for each: d with a display, h without */
};

static bool choose(struct choice *choice, struct question question, struct error *error)
{
    struct gpu_list found = {.count = (int)strlen(question.gpus),
                             .why_none.text = "there is no driver"};
    for (int i = 0; i < found.count; i++) {
        found.gpus[i].has_display = question.gpus[i] == 'd';
        snprintf(found.gpus[i].name, sizeof found.gpus[i].name, "Card %c", 'A' + i);
    }
    struct engine_spec spec = {.name = question.engine, .device = question.device};
    return choice_make(choice, &spec, &found, error);
}

static void each_choice_gives_its_reason(void **state)
{
    (void)state;
    static const struct {
        struct question question;
        int kind, device;
        const char *description, *why;
    } cases[] = {
        {{"cpu", ANY, "h"}, CHOICE_CPU, ANY, "", "as configured"},
        {{"auto", ANY, ""}, CHOICE_CPU, ANY, "", "since there is no driver"},
        {{"auto", ANY, "h"}, CHOICE_CUDA, 0, "GPU 0, Card A", "the fastest"},
        {{"auto", ANY, "dhh"}, CHOICE_CUDA, 1, "GPU 1, Card B", "first without a display"},
        {{"auto", ANY, "dd"}, CHOICE_CUDA_LAUNCH, 0, "GPU 0, Card A", "every GPU drives a display"},
        {{"auto", 1, "hd"}, CHOICE_CUDA_LAUNCH, 1, "GPU 1, Card B", "freeze the display"},
        {{"cuda", ANY, "dh"}, CHOICE_CUDA, 1, "GPU 1, Card B", "as configured"},
        {{"cuda", 2, "hhh"}, CHOICE_CUDA, 2, "GPU 2, Card C", "named by compute.device"},
        {{"cuda-launch", ANY, "dh"}, CHOICE_CUDA_LAUNCH, 1, "GPU 1, Card B", "as configured"},
        {{"cuda-launch", 0, "dh"}, CHOICE_CUDA_LAUNCH, 0, "GPU 0, Card A", "as configured"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct choice choice;
        struct error error;
        assert_succeeds(choose(&choice, cases[i].question, &error), error);
        assert_int_equal(choice.kind, cases[i].kind);
        assert_int_equal(choice.device, cases[i].device);
        assert_string_equal(choice.info.device, cases[i].description);
        assert_contains(choice.info.choice, cases[i].why);
    }
}

static void what_was_asked_for_is_never_quietly_replaced(void **state)
{
    (void)state;
    static const struct {
        struct question question;
        enum error_kind kind;
        const char *cause, *remedy;
    } cases[] = {
        {{"cuda", ANY, ""}, ERROR_RUNTIME, "there is no driver", "engine = cpu"},
        {{"cuda-launch", ANY, ""}, ERROR_RUNTIME, "cuda-launch needs a GPU", "engine = cpu"},
        {{"auto", 0, ""}, ERROR_RUNTIME, "compute.device needs a GPU", "engine = cpu"},
        {{"auto", 2, "hh"}, ERROR_INPUT, "compute.device is 2", "0 to 1"},
        {{"cuda", ANY, "d"}, ERROR_INPUT, "GPU 0 (Card A) drives a display", "cuda-launch"},
        {{"cuda", 1, "hd"}, ERROR_INPUT, "GPU 1 (Card B) drives a display", "compute.device"},
        {{"opencl", ANY, "h"}, ERROR_INPUT, "'opencl'", "auto, cuda, cuda-launch, cpu"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct choice choice;
        struct error error;
        assert_false(choose(&choice, cases[i].question, &error));
        assert_int_equal(error.kind, cases[i].kind);
        assert_contains(error.text, cases[i].cause);
        assert_contains(error.text, cases[i].remedy);
    }
}

static void only_the_cpu_engine_does_without_a_list_of_gpus(void **state)
{
    (void)state;
    assert_false(choice_needs_gpu_list("cpu"));
    assert_true(choice_needs_gpu_list("auto"));
    assert_true(choice_needs_gpu_list("cuda"));
    assert_true(choice_needs_gpu_list("cuda-launch"));
}

static void a_bound_lets_the_persistent_kernel_share_a_display(void **state)
{
    (void)state;
    struct gpu_list found = {.count = 1, .gpus = {{.has_display = true}}};
    for (int named = 0; named < 2; named++) {
        struct engine_spec spec = {.name = named ? "cuda" : "auto", .max_kernel_ns = 10000000};
        struct choice choice;
        struct error error;
        assert_succeeds(choice_make(&choice, &spec, &found, &error), error);
        assert_int_equal(choice.kind, CHOICE_CUDA);
    }
}

static void a_small_system_is_left_to_the_cpu(void **state)
{
    (void)state;
    static const struct {
        const char *engine;
        int device, across, actuators;
        enum sensor_method method;
        bool streams, display;
        int kind;
    } cases[] = {
        {"auto", ANY, 8, 97, SENSOR_CENTROID, false, false, CHOICE_CPU},
        {"auto", ANY, 15, 241, SENSOR_CENTROID, false, false, CHOICE_CUDA},
        {"auto", ANY, 15, 241, SENSOR_CENTROID, true, false, CHOICE_CPU},
        {"auto", ANY, 15, 241, SENSOR_CENTROID, false, true, CHOICE_CPU},
        {"auto", ANY, 15, 241, SENSOR_CORRELATION, true, false, CHOICE_CUDA},
        {"auto", ANY, 36, 1377, SENSOR_CENTROID, true, false, CHOICE_CUDA},
        {"auto", ANY, 0, 97, SENSOR_CENTROID, true, false, CHOICE_CUDA},
        {"auto", 0, 8, 97, SENSOR_CENTROID, true, false, CHOICE_CUDA},
        {"cuda", ANY, 8, 97, SENSOR_CENTROID, true, false, CHOICE_CUDA},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct layout grid = layout_grid(8 * cases[i].across, 8 * cases[i].across, 8, 0);
        struct gpu_list found = {.count = 1, .gpus = {{.has_display = cases[i].display}}};
        struct engine_spec spec = {.name = cases[i].engine,
                                   .device = cases[i].device,
                                   .boxes = grid.boxes,
                                   .box_count = grid.box_count,
                                   .actuators = cases[i].actuators,
                                   .sensor_count = 1,
                                   .sensors = {{cases[i].method, grid.box_count}},
                                   .camera_streams = cases[i].streams};
        struct choice choice;
        struct error error;
        assert_succeeds(choice_make(&choice, &spec, &found, &error), error);
        assert_int_equal(choice.kind, cases[i].kind);
        free(grid.boxes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_choice_gives_its_reason),
        cmocka_unit_test(what_was_asked_for_is_never_quietly_replaced),
        cmocka_unit_test(only_the_cpu_engine_does_without_a_list_of_gpus),
        cmocka_unit_test(a_bound_lets_the_persistent_kernel_share_a_display),
        cmocka_unit_test(a_small_system_is_left_to_the_cpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
