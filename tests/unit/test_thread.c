/* A thread's report must be what the system says of it. */
#include "base/core/common.h"
#include "base/os/thread.h"
#include "tests/support/test.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

struct outcome {
    struct thread thread;
    char warnings[512];

    /* As the thread found itself. */
    char name[16];
    cpu_set_t cores;
    int policy;
    struct sched_param scheduling;
    sigset_t blocked;
};

static void look_around(void *argument)
{
    struct outcome *outcome = argument;
    prctl(PR_GET_NAME, outcome->name);
    sched_getaffinity(0, sizeof outcome->cores, &outcome->cores);
    pthread_getschedparam(pthread_self(), &outcome->policy, &outcome->scheduling);
    pthread_sigmask(SIG_SETMASK, NULL, &outcome->blocked);
}

static const struct thread_report *run(struct outcome *outcome, struct thread_wish wish)
{
    *outcome = (struct outcome){0};
    FILE *log = tmpfile();
    int real_stderr = dup(STDERR_FILENO);
    require(log && real_stderr >= 0, "cannot catch standard error");
    dup2(fileno(log), STDERR_FILENO);
    struct error error;
    bool started = thread_start(&outcome->thread, "probe", wish, look_around, outcome, &error);
    thread_join(&outcome->thread);
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    assert_true(pread(fileno(log), outcome->warnings, sizeof outcome->warnings - 1, 0) >= 0);
    fclose(log);
    assert_succeeds(started, error);
    assert_string_equal(outcome->name, "aortc-probe");
    return &outcome->thread.report;
}

static void assert_unpinned(const struct outcome *outcome)
{
    cpu_set_t ours;
    assert_int_equal(sched_getaffinity(0, sizeof ours, &ours), 0);
    assert_true(CPU_EQUAL(&ours, &outcome->cores));
    assert_int_equal(outcome->thread.report.core, THREAD_ANY_CORE);
    assert_false(outcome->thread.report.spins);
}

static void a_plain_thread_sleeps_and_leaves_signals_to_its_starter(void **state)
{
    (void)state;
    struct outcome outcome;
    run(&outcome, (struct thread_wish){.core = THREAD_ANY_CORE});
    assert_unpinned(&outcome);
    assert_string_equal(outcome.warnings, "");
    assert_true(sigismember(&outcome.blocked, SIGINT) && sigismember(&outcome.blocked, SIGTERM));
    sigset_t ours;
    pthread_sigmask(SIG_SETMASK, NULL, &ours);
    assert_false(sigismember(&ours, SIGTERM));
}

static void a_thread_spins_only_on_a_core_of_its_own(void **state)
{
    (void)state;
    int core = sched_getcpu();
    for (int shared = 0; shared < 2; shared++) {
        struct outcome outcome;
        const struct thread_report *report =
            run(&outcome, (struct thread_wish){.core = core, .shared = shared});
        assert_int_equal(report->core, core);
        assert_true(CPU_COUNT(&outcome.cores) == 1 && CPU_ISSET(core, &outcome.cores));
        assert_int_equal(report->spins, !shared);
    }
}

static void threads_never_spin_on_every_core(void **state)
{
    (void)state;
    static const struct {
        int allowed; /* cores, from 0 */
        struct thread_wish before[3], after[3];
    } cases[] = {
        {3, {{.core = 1}, {.core = 2}, {.core = -1}}, {{.core = 1}, {.core = 2}, {.core = -1}}},
        {2, {{.core = 6}, {.core = 7}, {.core = 1}}, {{.core = 6}, {.core = 7}, {.core = 1}}},
        {2,
         {{.core = 0}, {.core = 1}, {.core = -1}},
         {{.core = 1, .shared = true}, {.core = 1, .yields = true}, {.core = -1}}},
        {2,
         {{.core = -1}, {.core = 1}, {.core = 0}},
         {{.core = -1}, {.core = 1}, {.core = 0, .shared = true}}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cpu_set_t allowed;
        CPU_ZERO(&allowed);
        for (int core = 0; core < cases[i].allowed; core++)
            CPU_SET(core, &allowed);
        struct thread_wish wishes[3];
        memcpy(wishes, cases[i].before, sizeof wishes);
        thread_leave_a_core((struct thread_wish *[]){wishes, wishes + 1, wishes + 2}, 3, allowed);
        for (int j = 0; j < 3; j++) {
            assert_int_equal(wishes[j].core, cases[i].after[j].core);
            assert_int_equal(wishes[j].shared, cases[i].after[j].shared);
            assert_int_equal(wishes[j].yields, cases[i].after[j].yields);
        }
    }
}

static void a_refused_core_is_a_warning(void **state)
{
    (void)state;
    const int cores[] = {(int)sysconf(_SC_NPROCESSORS_CONF) + 500, CPU_SETSIZE, INT32_MAX};
    for (size_t i = 0; i < COUNT_OF(cores); i++) {
        struct outcome outcome;
        assert_int_equal(run(&outcome, (struct thread_wish){.core = cores[i]})->core_errno, EINVAL);
        assert_unpinned(&outcome);
        assert_contains(outcome.warnings, "the probe thread did not get core");
    }
}

/* Whether priority 1 is granted depends on the host; 100 never is. */
static void a_priority_is_obtained_or_warned_of(void **state)
{
    (void)state;
    for (int priority = 1; priority <= 100; priority += 99) {
        struct outcome outcome;
        const struct thread_report *report =
            run(&outcome, (struct thread_wish){.core = THREAD_ANY_CORE, .priority = priority});
        bool granted = outcome.policy == SCHED_FIFO;
        assert_false(granted && priority == 100);
        assert_int_equal(report->priority, outcome.scheduling.sched_priority);
        assert_int_equal(report->priority, granted ? priority : 0);
        assert_int_equal(report->priority_errno == 0, granted);
        assert_int_equal(strstr(outcome.warnings, "ulimit -r") == NULL, granted);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plain_thread_sleeps_and_leaves_signals_to_its_starter),
        cmocka_unit_test(a_thread_spins_only_on_a_core_of_its_own),
        cmocka_unit_test(threads_never_spin_on_every_core),
        cmocka_unit_test(a_refused_core_is_a_warning),
        cmocka_unit_test(a_priority_is_obtained_or_warned_of),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
