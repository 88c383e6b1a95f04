/* The Unix time of a moment, on a thread that is interrupted. */
#include "base/os/clock.h"
#include "tests/support/test.h"

#include <signal.h>
#include <sys/time.h>

#define STALL_NS NS_PER_MS
#define STALLS 100

static volatile sig_atomic_t stalls;

static void stall(int number)
{
    (void)number;
    clock_sleep_until(clock_now_ns() + STALL_NS);
    stalls++;
}

/* A stall is asked for only between readings, so none of them meets two. */
static void a_stall_does_not_shift_the_time(void **state)
{
    (void)state;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = stall}, NULL);
    int64_t moment_ns = clock_now_ns();
    for (int done; (done = stalls) < STALLS;) {
        double unix_s = clock_unix_s(moment_ns);
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 100}, NULL);
        while (stalls == done)
            assert_near(clock_unix_s(moment_ns), unix_s, 0.5 * STALL_NS / NS_PER_S);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_stall_does_not_shift_the_time)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
