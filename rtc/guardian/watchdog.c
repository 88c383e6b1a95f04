#include "rtc/guardian/watchdog.h"

#include "base/os/clock.h"
#include "base/os/interrupt.h"
#include "rtc/guardian/child.h"
#include "rtc/guardian/notify.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOOK_MS 5

/* A longer gap between two looks is the guardian's own stall, which the loop process may have
 * shared: the machine was suspended, or both were stopped. No more than this is held against the
 * loop process. */
#define LONGEST_GAP_NS (25 * NS_PER_MS)

/* A count that should keep moving. */
struct pulse {
    uint64_t count;
    int64_t still_ns;
};

struct signs {
    struct pulse ingest, output, readers[MAX_CAMERAS];
    struct pulse progress; /* of a start or a stop: a new phase, or a step of a ramp */
    uint64_t fed_ingest, fed_output;
    int64_t suspended_ns;
    bool stop_passed_on, stop_announced;
};

static bool pulse_lost(struct pulse *pulse, uint64_t count, int64_t gap_ns, int64_t patience_ns)
{
    pulse->still_ns = count == pulse->count ? pulse->still_ns + gap_ns : 0;
    pulse->count = count;
    return pulse->still_ns >= patience_ns;
}

static bool enter_phase(struct watchdog *watchdog, enum phase phase, struct error *error)
{
    struct loop_process *process = watchdog->process;
    watchdog->phase = phase;
    if (phase == PHASE_PLANNED && !watchdog->parking) {
        watchdog->parking = emergency_park_prepare(process->handover, error);
        if (!watchdog->parking)
            return false;
        if (!loop_process_tell(process, phase) && errno != EPIPE)
            return error_runtime(error, "cannot reach the loop's process: %m");
    } else if (phase == PHASE_SERVING) {
        notify_send("READY=1");
    } else if (phase == PHASE_RELEASED) {
        loop_process_unlock(process); /* the next service need not wait for CUDA's farewell */
        process->lock_count = 0;
    }
    return true;
}

static void pass_stop_on(const struct watchdog *watchdog, struct signs *signs)
{
    bool signalled = interrupt_came();
    /* Until it is heeded: a sanitizer, or a vendor's library, can swallow one signal. */
    if (signalled && (!signs->stop_passed_on || watchdog->phase == PHASE_SERVING))
        kill(watchdog->child, SIGTERM);
    if (signalled && !signs->stop_passed_on) {
        signs->stop_passed_on = true;
        signs->progress.still_ns = 0;
    }
    if ((signs->stop_passed_on || watchdog->phase >= PHASE_PARKING) && !signs->stop_announced) {
        notify_send("STOPPING=1");
        signs->stop_announced = true;
    }
}

/* Making an engine for other boxes is the work of a start, and gets as long. */
static bool check_suspension(const struct watchdog *watchdog, struct signs *signs, int64_t gap_ns,
                             struct error *error)
{
    signs->ingest.still_ns = signs->output.still_ns = 0;
    signs->suspended_ns += gap_ns;
    notify_alive(clock_now_ns());
    return signs->suspended_ns < watchdog->start_ns ||
           error_runtime(
               error, "the loop's process hung for %g s while taking new boxes (service.start_s)",
               (double)watchdog->start_ns / NS_PER_S);
}

static bool check_readers(const struct watchdog *watchdog, struct signs *signs, int64_t gap_ns,
                          struct error *error)
{
    const struct beat *beats = watchdog->process->handover->watch.readers;
    int count = config_device_count(watchdog->config, CONFIG_CAMERA);
    for (int i = 0; count > 1 && i < count; i++)
        if (pulse_lost(&signs->readers[i], beats[i].count, gap_ns, watchdog->freeze_ns))
            return error_runtime(error,
                                 "the loop froze: the thread that reads [%s] stood still for %g ms "
                                 "(service.freeze_ms)",
                                 config_section(watchdog->config, CONFIG_CAMERA, i),
                                 (double)watchdog->freeze_ns / NS_PER_MS);
    return true;
}

static bool check_beats(const struct watchdog *watchdog, struct signs *signs, int64_t gap_ns,
                        struct error *error)
{
    const struct watch *watch = &watchdog->process->handover->watch;
    if (watch->suspended)
        return check_suspension(watchdog, signs, gap_ns, error);
    signs->suspended_ns = 0;
    bool ingest = pulse_lost(&signs->ingest, watch->ingest.count, gap_ns, watchdog->freeze_ns);
    bool output = pulse_lost(&signs->output, watch->output.count, gap_ns, watchdog->freeze_ns);
    if (ingest || output) {
        bool both =
            LESSER(signs->ingest.still_ns, signs->output.still_ns) > watchdog->freeze_ns / 2;
        return error_runtime(error, "the loop froze: its %s stood still for %g ms (%s)",
                             both     ? "ingest and output threads"
                             : ingest ? "ingest thread, which reads the camera,"
                                      : "output thread, which drives the engine and the mirror,",
                             (double)watchdog->freeze_ns / NS_PER_MS, "service.freeze_ms");
    }
    if (!check_readers(watchdog, signs, gap_ns, error))
        return false;
    if (signs->ingest.count != signs->fed_ingest && signs->output.count != signs->fed_output) {
        signs->fed_ingest = signs->ingest.count;
        signs->fed_output = signs->output.count;
        notify_alive(clock_now_ns());
    }
    return true;
}

static bool check_progress(const struct watchdog *watchdog, struct signs *signs, int64_t gap_ns,
                           struct error *error)
{
    bool stopping = signs->stop_announced, serving = watchdog->phase == PHASE_SERVING;
    /* The commands of a loop that goes on serving bring its stop no nearer. */
    uint64_t steps = serving ? 0 : watch_totals(&watchdog->process->handover->watch).commands;
    int64_t patience_ns = stopping ? watchdog->stop_ns : serving ? INT64_MAX : watchdog->start_ns;
    return !pulse_lost(&signs->progress, steps << 8 | watchdog->phase, gap_ns, patience_ns) ||
           error_runtime(error, "the loop's process hung for %g s while %s",
                         (double)patience_ns / NS_PER_S,
                         stopping ? "stopping (service.stop_s)" : "starting (service.start_s)");
}

/* A process that a driver started may keep the link open after the loop process has ended. */
static bool has_ended(pid_t child)
{
    siginfo_t ended = {0};
    return waitid(P_PID, child, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid;
}

bool watchdog_run(struct watchdog *watchdog, struct error *error)
{
    struct signs signs = {0};
    for (int64_t looked_ns = clock_now_ns();;) {
        poll(&(struct pollfd){.fd = watchdog->process->link, .events = POLLIN}, 1, LOOK_MS);
        bool ended = has_ended(watchdog->child);
        unsigned char phase;
        ssize_t got;
        while ((got = recv(watchdog->process->link, &phase, 1, MSG_DONTWAIT)) == 1)
            if (!enter_phase(watchdog, phase, error))
                return false;
        pass_stop_on(watchdog, &signs);
        if (ended || got == 0)
            return true;
        int64_t now_ns = clock_now_ns(), gap_ns = LESSER(now_ns - looked_ns, LONGEST_GAP_NS);
        looked_ns = now_ns;
        bool beating = watchdog->phase == PHASE_SERVING || watchdog->phase == PHASE_PARKING;
        if ((beating && !check_beats(watchdog, &signs, gap_ns, error)) ||
            !check_progress(watchdog, &signs, gap_ns, error))
            return child_exiting(watchdog->child);
    }
}
