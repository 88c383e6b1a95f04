#include "rtc/guardian/watchdog.h"

#include "base/os/clock.h"
#include "rtc/guardian/child.h"
#include "rtc/guardian/notify.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOOK_MS 5

/* A longer gap between two looks is the guardian's own stall, which the ward may have shared: the
 * machine was suspended, or both were stopped. No more than this is held against the ward. */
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

static bool enter_phase(struct vigil *vigil, enum phase phase, struct error *error)
{
    struct ward *ward = vigil->ward;
    vigil->phase = phase;
    if (phase == PHASE_PLANNED && !vigil->takeover) {
        vigil->takeover = takeover_prepare(ward->handover, error);
        if (!vigil->takeover)
            return false;
        if (!ward_tell(ward, phase) && errno != EPIPE)
            return error_runtime(error, "cannot reach the loop's process: %m");
    } else if (phase == PHASE_SERVING) {
        notify_send("READY=1");
    } else if (phase == PHASE_RELEASED) {
        ward_unlock(ward); /* the next service need not wait for CUDA's farewell */
        ward->lock_count = 0;
    }
    return true;
}

static void pass_stop_on(const struct vigil *vigil, struct signs *signs)
{
    if (ward_stop_signalled() && !signs->stop_passed_on) {
        kill(vigil->child, SIGTERM);
        signs->stop_passed_on = true;
        signs->progress.still_ns = 0;
    }
    if ((signs->stop_passed_on || vigil->phase >= PHASE_PARKING) && !signs->stop_announced) {
        notify_send("STOPPING=1");
        signs->stop_announced = true;
    }
}

/* Making an engine for other boxes is the work of a start, and gets as long. */
static bool check_suspension(const struct vigil *vigil, struct signs *signs, int64_t gap_ns,
                             struct error *error)
{
    signs->ingest.still_ns = signs->output.still_ns = 0;
    signs->suspended_ns += gap_ns;
    notify_alive(clock_now_ns());
    return signs->suspended_ns < vigil->start_ns ||
           error_runtime(
               error, "the loop's process hung for %g s while taking new boxes (service.start_s)",
               (double)vigil->start_ns / NS_PER_S);
}

static bool check_readers(const struct vigil *vigil, struct signs *signs, int64_t gap_ns,
                          struct error *error)
{
    const struct beat *beats = vigil->ward->handover->watch.readers;
    int count = config_device_count(vigil->config, CONFIG_CAMERA);
    for (int i = 0; count > 1 && i < count; i++)
        if (pulse_lost(&signs->readers[i], beats[i].count, gap_ns, vigil->freeze_ns))
            return error_runtime(error,
                                 "the loop froze: the thread that reads [%s] stood still for %g ms "
                                 "(service.freeze_ms)",
                                 config_section(vigil->config, CONFIG_CAMERA, i),
                                 (double)vigil->freeze_ns / NS_PER_MS);
    return true;
}

static bool check_beats(const struct vigil *vigil, struct signs *signs, int64_t gap_ns,
                        struct error *error)
{
    const struct watch *watch = &vigil->ward->handover->watch;
    if (watch->suspended)
        return check_suspension(vigil, signs, gap_ns, error);
    signs->suspended_ns = 0;
    bool ingest = pulse_lost(&signs->ingest, watch->ingest.count, gap_ns, vigil->freeze_ns);
    bool output = pulse_lost(&signs->output, watch->output.count, gap_ns, vigil->freeze_ns);
    if (ingest || output) {
        bool both = LESSER(signs->ingest.still_ns, signs->output.still_ns) > vigil->freeze_ns / 2;
        return error_runtime(error, "the loop froze: its %s stood still for %g ms (%s)",
                             both     ? "ingest and output threads"
                             : ingest ? "ingest thread, which reads the camera,"
                                      : "output thread, which drives the engine and the mirror,",
                             (double)vigil->freeze_ns / NS_PER_MS, "service.freeze_ms");
    }
    if (!check_readers(vigil, signs, gap_ns, error))
        return false;
    if (signs->ingest.count != signs->fed_ingest && signs->output.count != signs->fed_output) {
        signs->fed_ingest = signs->ingest.count;
        signs->fed_output = signs->output.count;
        notify_alive(clock_now_ns());
    }
    return true;
}

static bool check_progress(const struct vigil *vigil, struct signs *signs, int64_t gap_ns,
                           struct error *error)
{
    bool stopping = signs->stop_announced, serving = vigil->phase == PHASE_SERVING;
    /* The commands of a loop that goes on serving bring its stop no nearer. */
    uint64_t steps = serving ? 0 : watch_totals(&vigil->ward->handover->watch).commands;
    int64_t patience_ns = stopping ? vigil->stop_ns : serving ? INT64_MAX : vigil->start_ns;
    return !pulse_lost(&signs->progress, steps << 8 | vigil->phase, gap_ns, patience_ns) ||
           error_runtime(error, "the loop's process hung for %g s while %s",
                         (double)patience_ns / NS_PER_S,
                         stopping ? "stopping (service.stop_s)" : "starting (service.start_s)");
}

/* A process that a driver started may keep the link open after the ward has ended. */
static bool has_ended(pid_t child)
{
    siginfo_t ended = {0};
    return waitid(P_PID, child, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid;
}

bool vigil_keep(struct vigil *vigil, struct error *error)
{
    struct signs signs = {0};
    for (int64_t looked_ns = clock_now_ns();;) {
        poll(&(struct pollfd){.fd = vigil->ward->link, .events = POLLIN}, 1, LOOK_MS);
        bool ended = has_ended(vigil->child);
        unsigned char phase;
        ssize_t got;
        while ((got = recv(vigil->ward->link, &phase, 1, MSG_DONTWAIT)) == 1)
            if (!enter_phase(vigil, phase, error))
                return false;
        pass_stop_on(vigil, &signs);
        if (ended || got == 0)
            return true;
        int64_t now_ns = clock_now_ns(), gap_ns = LESSER(now_ns - looked_ns, LONGEST_GAP_NS);
        looked_ns = now_ns;
        bool beating = vigil->phase == PHASE_SERVING || vigil->phase == PHASE_PARKING;
        if ((beating && !check_beats(vigil, &signs, gap_ns, error)) ||
            !check_progress(vigil, &signs, gap_ns, error))
            return child_exiting(vigil->child);
    }
}
