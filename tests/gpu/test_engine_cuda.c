/* The engine contract on a GPU. The argument `quick` suits compute-sanitizer. */
#include "base/core/common.h"
#include "base/os/clock.h"
#include "tests/support/contract.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *title, *engine;
    int multiprocessors;
    enum contract_extent extent;
    int64_t max_kernel_ns;
} subjects[] = {
    {"cuda", "cuda", 0, CONTRACT_LARGE, 0},
    {"cuda-launch", "cuda-launch", 0, CONTRACT_LARGE, 0},
    {"cuda on 2 multiprocessors", "cuda", 2, CONTRACT_USUAL, 0},
    {"cuda on 13 multiprocessors", "cuda", 13, CONTRACT_USUAL, 0},
    {"cuda with max_kernel_ns of 1 ms", "cuda", 0, CONTRACT_USUAL, NS_PER_MS},
};

int main(int argc, char **argv)
{
    bool quick = argc == 2 && strcmp(argv[1], "quick") == 0;
    if (argc > 1 && !quick) {
        fprintf(stderr, "usage: %s [quick]\n", argv[0]);
        return 2;
    }
    struct gpu_info gpu;
    struct error why_none;
    if (engine_list_gpus(&gpu, 1, &why_none) == 0) {
        fprintf(stderr, "these tests need a GPU, but %s\n", why_none.text);
        return 1;
    }
    int failures = 0;
    for (size_t i = 0; i < COUNT_OF(subjects); i++) {
        struct engine_spec spec = {
            .name = subjects[i].engine,
            .device = ENGINE_ANY_DEVICE,
            .timeout_ns = (quick ? 60 : 2) * NS_PER_S,
            .max_kernel_ns = subjects[i].max_kernel_ns,
            .multiprocessors = subjects[i].multiprocessors,
        };
        failures += contract_run(subjects[i].title, &spec,
                                 quick ? CONTRACT_QUICK : subjects[i].extent, NULL);
    }
    return failures > 0;
}
