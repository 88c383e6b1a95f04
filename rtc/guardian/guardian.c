/* `aortc run` and `aortc park`. The guardian forks before any driver is loaded and before CUDA is
 * touched. OpenBLAS ends its threads at a fork, so both processes go on with one. */
#include "rtc/rtc.h"

#include "base/core/log.h"
#include "base/os/clock.h"
#include "base/os/memory.h"
#include "base/telemetry/group.h"
#include "mirror/lock.h"
#include "rtc/guardian/child.h"
#include "rtc/guardian/notify.h"
#include "rtc/guardian/watchdog.h"
#include "rtc/service/history.h"
#include "rtc/service/service.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static bool map_journal(struct loop_process *process, struct error *error)
{
    process->handover = handover_map(&process->instance, error);
    if (!process->handover)
        instance_lock_release(&process->instance);
    return process->handover;
}

/* Where one was closed, the lock or a mirror would get its number, and with that the log. */
static void fill_standard_streams(void)
{
    int file;
    while ((file = open("/dev/null", O_RDWR)) >= 0 && file <= STDERR_FILENO)
        continue;
    if (file >= 0)
        close(file);
}

static bool take_socket(struct loop_process *process, const char *path, gid_t group,
                        struct error *error)
{
    fill_standard_streams();
    loop_process_catch_signals(); /* before the first file is made, so that none is left behind */
    if (instance_lock_take(&process->instance, path, group, error))
        return true;
    instance_lock_release(&process->instance);
    return false;
}

static bool lock_instance(struct loop_process *process, const struct config *config,
                          struct error *error)
{
    gid_t group;
    if (!group_find(config_text(config, "service.group"), &group, error))
        return config_blame(config, "service.group", error);
    if (!take_socket(process, config_text(config, "service.socket"), group, error))
        return config_blame(config, "service.socket", error);
    return map_journal(process, error);
}

/* The journal of a mirror that is still driven stays, for `aortc park` or the next start. */
static void clean_up(struct loop_process *process, bool mirror_safe)
{
    loop_process_unlock(process);
    instance_lock_sweep(&process->instance, mirror_safe);
    instance_lock_release(&process->instance);
}

/* Returns as fork() does. */
static pid_t split(struct loop_process *process, int mirrors, struct error *error)
{
    int ends[2];
    pid_t child = -1;
    for (; process->lock_count < mirrors; process->lock_count++)
        if ((process->mirror_locks[process->lock_count] = mirror_lock_create(error)) < 0)
            return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 || (child = fork()) < 0) {
        error_runtime(error, "cannot start the loop's process: %s", strerror(errno));
        return -1;
    }
    process->link = ends[child == 0];
    close(ends[child != 0]);
    if (child == 0)
        prctl(PR_SET_PDEATHSIG, SIGCONT); /* even a stopped loop process must see the link close */
    return child;
}

/* So that a real-time thread that runs wild cannot keep its guardian from the processor. These are
 * wishes, and the loop process warns where the same ones are refused. */
static void outrank_loop(const struct config *config)
{
    int priority = config_integer(config, "realtime.priority");
    struct sched_param above = {LESSER(priority + 1, sched_get_priority_max(SCHED_FIFO))};
    if (priority > 0 && sched_setscheduler(0, SCHED_FIFO, &above) != 0)
        sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){priority});
    if (config_switch(config, "realtime.lock_memory"))
        memory_lock();
}

static void describe_end(int status, struct error *cause)
{
    if (WIFEXITED(status))
        error_runtime(cause, "the loop's process ended with status %d", WEXITSTATUS(status));
    else
        error_runtime(cause, "the loop's process %s (signal %d, %s)",
                      WTERMSIG(status) == SIGKILL ? "was killed" : "crashed", WTERMSIG(status),
                      strsignal(WTERMSIG(status)));
}

/* What became of the mirror, in words, or NULL. */
static const char *secure_mirror(const struct watchdog *watchdog, struct error *error)
{
    const struct handover *handover = watchdog->process->handover;
    if (!child_silence(watchdog->child, &handover->watch, watchdog->stop_ns))
        error_runtime(error, "the mirror is NOT parked: the process is stuck in the kernel in the "
                             "middle of a command, which could still arrive");
    else if (watchdog->parking)
        return emergency_park(watchdog->parking, error);
    else if (handover_driven(handover))
        error_runtime(error, "the mirror is NOT parked: it is as the last service left it");
    else
        return "the mirror was never driven";
    return NULL;
}

/* The mirror comes first, and only then the waiting and the words. */
static bool take_over(const struct watchdog *watchdog, bool ended, const struct config *config,
                      struct error *error)
{
    struct error cause = *error, failure;
    notify_send("STOPPING=1");
    const char *outcome = secure_mirror(watchdog, &failure);
    int status;
    bool reaped = child_reap(watchdog->child, watchdog->stop_ns, &status);
    if (reaped && (ended || !WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL))
        describe_end(status, &cause);
    else if (ended)
        error_runtime(&cause, "the loop's process is dying");
    /* A loop process that ended in good order, but could not say so, has saved its own trips. */
    bool tidied =
        reaped && WIFEXITED(status) && ring_removed(watchdog->process->instance.records_name);
    if (!tidied && (watchdog->phase == PHASE_SERVING || watchdog->phase == PHASE_PARKING))
        history_save_remains(&watchdog->process->instance, config,
                             &watchdog->process->handover->watch, cause.text);
    clean_up(watchdog->process, outcome);
    return outcome ? error_runtime(error, "%s; %s", cause.text, outcome)
                   : error_runtime(error, "%s; %s. See to the device, then run `aortc park`",
                                   cause.text, failure.text);
}

/* The loop process has left the mirror safe and given its own reasons, so its exit status is ours.
 */
static bool follow_out(const struct watchdog *watchdog, bool ended, struct error *error)
{
    int status;
    if (!ended)
        kill(watchdog->child, SIGKILL);
    bool reaped = child_reap(watchdog->child, watchdog->stop_ns, &status);
    if (!ended)
        return false;
    if (!reaped)
        return error_runtime(error, "the loop's process has finished, but the kernel holds it");
    if (WIFEXITED(status) && WEXITSTATUS(status) <= ERROR_INPUT)
        *error = (struct error){.kind = WEXITSTATUS(status)};
    else
        describe_end(status, error);
    return error->kind == ERROR_NONE;
}

static bool stand_guard(struct loop_process *process, pid_t child, const struct config *config,
                        struct error *error)
{
    struct watchdog watchdog = {
        .process = process,
        .child = child,
        .config = config,
        .freeze_ns = (int64_t)(config_number(config, "service.freeze_ms") * NS_PER_MS),
        .start_ns = (int64_t)(config_number(config, "service.start_s") * NS_PER_S),
        .stop_ns = (int64_t)(config_number(config, "service.stop_s") * NS_PER_S)};
    outrank_loop(config);
    bool ended = watchdog_run(&watchdog, error);
    bool done = watchdog.phase == PHASE_RELEASED ? follow_out(&watchdog, ended, error)
                                                 : take_over(&watchdog, ended, config, error);
    history_wait();
    free(watchdog.parking);
    return done;
}

bool rtc_run(const struct rtc_options *options, struct error *error)
{
    struct loop_process process = {0};
    struct config *config =
        config_read(options->config_path, options->overrides, options->override_count, error);
    bool done = config && lock_instance(&process, config, error);
    log_shows_times = done;
    pid_t child = done ? split(&process, config_device_count(config, CONFIG_MIRROR), error) : -1;
    if (child == 0)
        return service_run(config, &process, error);
    if (done && child < 0)
        clean_up(&process, !handover_driven(process.handover));
    done = child > 0 && stand_guard(&process, child, config, error);
    config_free(config);
    return done;
}

static bool park_at(const char *socket_path, struct error *error)
{
    struct loop_process process = {0};
    if (!take_socket(&process, socket_path, RING_NO_GROUP, error) || !map_journal(&process, error))
        return false;
    if (!handover_driven(process.handover))
        log_info("no service at %s left a mirror driven", process.instance.address.sun_path);
    bool done = emergency_park_leftover(process.handover, &process.instance, error);
    clean_up(&process, done);
    return done;
}

/* The configuration only names the socket. One that was edited and broken since the start must not
 * keep the mirror from being parked where the environment names the socket too. */
bool rtc_park(const struct rtc_options *options, struct error *error)
{
    struct config *config =
        config_read(options->config_path, options->overrides, options->override_count, error);
    bool done = config && park_at(config_text(config, "service.socket"), error);
    if (!config && endpoint_named(NULL))
        park_at(NULL, error); /* whose failure matters more */
    config_free(config);
    return done;
}
