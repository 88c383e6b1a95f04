#include "base/core/common.h"
#include "base/core/parallel.h"
#include "tests/support/test.h"

#include <cblas.h>
#include <pthread.h>

#define ITEMS 1001

struct visits {
    int counts[ITEMS], failing;
    pthread_t threads[ITEMS];
};

static bool visit(void *context, int first, int end)
{
    struct visits *visits = context;
    for (int i = first; i < end; i++) {
        visits->counts[i]++;
        visits->threads[i] = pthread_self();
    }
    return visits->failing < first || visits->failing >= end;
}

static void each_item_is_done_once_and_a_failure_is_told(void **state)
{
    (void)state;
    const size_t values[] = {0, PARALLEL_PART / 300, PARALLEL_PART, 3 * PARALLEL_PART};
    const int failing[] = {-1, 0, ITEMS - 1};
    for (size_t i = 0; i < COUNT_OF(values) * COUNT_OF(failing); i++) {
        struct visits visits = {.failing = failing[i / COUNT_OF(values)]};
        assert_int_equal(parallel_run(ITEMS, values[i % COUNT_OF(values)], visit, &visits),
                         visits.failing < 0);
        for (int item = 0; item < ITEMS; item++)
            assert_int_equal(visits.counts[item], 1);
    }
}

static void a_short_loop_stays_in_its_thread(void **state)
{
    (void)state;
    struct visits visits = {.failing = -1};
    assert_true(parallel_run(ITEMS, PARALLEL_PART / ITEMS, visit, &visits));
    for (int item = 0; item < ITEMS; item++)
        assert_true(pthread_equal(visits.threads[item], pthread_self()));
}

int main(void)
{
    openblas_set_num_threads(4);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_item_is_done_once_and_a_failure_is_told),
        cmocka_unit_test(a_short_loop_stays_in_its_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
