/* The way of a command from the simulated mirror's thread to the camera's. */
#include "sim/relay.h"
#include "tests/support/test.h"

#include <pthread.h>
#include <stdatomic.h>

#define ACTUATORS 97

static void test_answers_are_awaited_only_while_they_come(void **state)
{
    (void)state;
    struct relay *relay = relay_create(1, 2);
    const int64_t never = INT64_MAX, past = 0;
    assert_true(relay_await(relay, 5, never, past, false)); /* nobody is answering */
    relay_post(relay, 5, &(float){1});
    assert_true(relay_await(relay, 5, never, past, false));
    assert_false(relay_await(relay, 6, never, past, false));
    assert_true(relay_await(relay, 6, past, past, false));
    assert_true(relay_await(relay, 7, never, past, false));
    assert_near(*relay_command(relay, 9), 1, 0); /* a late command is still shown, and stays */
    relay_post(relay, 8, &(float){2});
    assert_near(*relay_command(relay, 9), 1, 0);
    assert_false(relay_await(relay, 9, never, past, true));
    relay_destroy(relay);
}

#define EXCHANGES 3000
static _Atomic uint64_t frame_seen;

/* Answers again and again, as a ramp does, so that writes collide with reads. */
static void *keep_answering(void *relay)
{
    for (uint64_t frame, count = 0; (frame = frame_seen) <= EXCHANGES; count++) {
        float command[ACTUATORS];
        for (int a = 0; a < ACTUATORS; a++)
            command[a] = frame * 16 + count % 16;
        relay_post(relay, frame, command);
    }
    return NULL;
}

static void test_commands_cross_threads_untorn(void **state)
{
    (void)state;
    struct relay *relay = relay_create(ACTUATORS, 1);
    pthread_t thread;
    relay_post(relay, 0, (float[ACTUATORS]){0});
    assert_int_equal(pthread_create(&thread, NULL, keep_answering, relay), 0);
    int wrong = 0;
    for (uint64_t frame = 1; frame <= EXCHANGES; frame++) {
        relay_await(relay, frame - 1, INT64_MAX, INT64_MAX, false);
        const float *command = relay_command(relay, frame);
        for (int a = 0; a < ACTUATORS; a++)
            wrong += command[a] != command[0] || command[a] >= frame * 16;
        frame_seen = frame;
    }
    frame_seen++;
    pthread_join(thread, NULL);
    assert_int_equal(wrong, 0);
    assert_int_equal((int)*relay_command(relay, EXCHANGES) / 16, EXCHANGES - 1);
    relay_destroy(relay);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_answers_are_awaited_only_while_they_come),
        cmocka_unit_test(test_commands_cross_threads_untorn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
