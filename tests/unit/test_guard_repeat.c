/* Repeats for a mirror whose commands may be lost. */
#include "base/os/clock.h"
#include "mirror/guard.h"
#include "tests/support/test.h"

#include <errno.h>
#include <math.h>

static struct {
    int calls, failure;
    float value;
    uint64_t frame, count;
} seen;

static int note(void *device, const struct aortc_command *command)
{
    (void)device;
    seen.calls++;
    seen.value = command->values[0];
    seen.frame = command->frame;
    seen.count = command->count;
    return seen.failure;
}

static struct guard *commanded(const struct aortc_mirror_driver *driver)
{
    static const struct guard_limits limits = {.min = -1, .max = 1, .max_step = INFINITY};
    static struct journal journal;
    struct error error;
    journal.count = seen.calls = seen.failure = 0;
    struct guard *guard =
        guard_create(&(struct mirror){driver, NULL}, 1, &limits, (float[]){0}, &journal, &error);
    assert_non_null(guard);
    assert_int_equal(guard_repeat(guard, INT64_MAX).due_ns, INT64_MAX); /* never driven */
    guard_send(guard, demand_of_shape((float[]){0.5F}), 7);
    return guard;
}

static const struct aortc_mirror_driver lossy = {.send = note, .may_lose_commands = 1};

static void test_repeats_are_the_same_command_and_few_in_a_day(void **state)
{
    (void)state;
    struct guard *guard = commanded(&lossy);
    guard_repeat(guard, 0);
    assert_int_equal(seen.calls, 1);
    for (int64_t age_ns = 0; age_ns < 86400 * NS_PER_S;) {
        struct guard_repeats repeats = guard_repeat(guard, INT64_MAX);
        int64_t pause_ns = repeats.due_ns - clock_now_ns();
        assert_int_equal(repeats.done, seen.calls > GUARD_REPEATS);
        assert_true(seen.value == 0.5F && seen.frame == 7 && seen.count == 1);
        assert_true(seen.calls < 150);
        age_ns += pause_ns;
    }
    guard_repeat_afresh(guard);
    assert_false(guard_repeat(guard, 0).done);
    guard_destroy(guard);
}

static void test_repeats_go_on_after_one_fails(void **state)
{
    (void)state;
    struct guard *guard = commanded(&lossy);
    seen.failure = ENETUNREACH;
    guard_repeat(guard, INT64_MAX);
    guard_repeat(guard, INT64_MAX);
    assert_int_equal(seen.calls, 3);
    guard_destroy(guard);
}

static void test_other_mirrors_get_none(void **state)
{
    (void)state;
    static const struct aortc_mirror_driver sure = {.send = note};
    struct guard *guard = commanded(&sure);
    assert_true(guard_repeat(guard, INT64_MAX).done);
    assert_int_equal(seen.calls, 1);
    guard_destroy(guard);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_repeats_are_the_same_command_and_few_in_a_day),
        cmocka_unit_test(test_repeats_go_on_after_one_fails),
        cmocka_unit_test(test_other_mirrors_get_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
