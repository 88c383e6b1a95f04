/* The whole loop on each CUDA engine, with its parameters changing under it. */
#include "tests/support/loop_churn.h"

static void no_frame_mixes_generations_at_lab_size(void **state)
{
    loop_churn_assert(*state, "lab", 2000);
}

/* Here the matrix takes several steps, so the persistent kernel keeps part of it on chip. */
static void no_frame_mixes_generations_at_xao_size(void **state)
{
    loop_churn_assert(*state, "xao", 200);
}

static int run_on(char *engine)
{
    const struct CMUnitTest tests[] = {
        loop_rig_test(no_frame_mixes_generations_at_lab_size, engine),
        loop_rig_test(no_frame_mixes_generations_at_xao_size, engine),
    };
    return cmocka_run_group_tests_name(engine, tests, NULL, NULL);
}

int main(void)
{
    return run_on("cuda") + run_on("cuda-launch") > 0;
}
