#include "rtc/guardian/takeover.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "mirror/lock.h"
#include "sim/sim.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RETRY_S 5 /* without a command taken; a killed process may hold the device for a while */
#define RETRY_PAUSE_NS (5 * NS_PER_MS)
#define HUNG_S 10 /* in one call of the driver */
#define LONGEST_RAMP_NS NS_PER_S

struct takeover {
    struct watch *watch;
    const struct aortc_mirror_driver *driver;
    struct plan plan;
    struct aortc_value values[DEVICES_MAX_KEYS];
    int64_t ramp_ns, give_up_ns;
    float park[MAX_ACTUATORS], last[MAX_ACTUATORS];
};

/* Both may change while the loop runs. One that is damaged leaves the earlier copy in use. */
static bool copy_park_and_pace(struct takeover *takeover, struct error *error)
{
    const struct watch *watch = takeover->watch;
    int actuators = takeover->plan.mirror.actuators;
    int64_t ramp_ns = watch->ramp_ns;
    if (ramp_ns > 0 && ramp_ns <= LONGEST_RAMP_NS)
        takeover->ramp_ns = ramp_ns;
    const float *park = watch->parks[watch->park_count % 2];
    if (!guard_check_shape(&takeover->plan.limits, park, actuators, error))
        return false;
    memcpy(takeover->park, park, actuators * sizeof(float));
    return true;
}

struct takeover *takeover_prepare(struct handover *handover, struct error *error)
{
    struct takeover *takeover = memory_zeroed(1, sizeof *takeover);
    if (!takeover) {
        error_no_memory(error);
        return NULL;
    }
    takeover->watch = &handover->watch;
    takeover->ramp_ns = NS_PER_MS;
    if (handover_copy_plan(handover, &takeover->plan, error))
        takeover->driver = devices_read_recipe(&takeover->plan.mirror, takeover->values, error);
    if (takeover->driver && guard_check_limits(&takeover->plan.limits, error) &&
        copy_park_and_pace(takeover, error))
        return takeover;
    free(takeover);
    error->kind = ERROR_RUNTIME;
    error_format_prefix(error, "the mirror's journal is of no use: ");
    return NULL;
}

static struct aortc_mirror_setup driver_setup(const struct takeover *takeover)
{
    return (struct aortc_mirror_setup){takeover->values, takeover->plan.mirror.actuators};
}

/* The journal stays, so `aortc park` can go on from here. */
static void abandon_hung_driver(int signal_number)
{
    (void)signal_number;
    static const char text[] = "aortc: error: the mirror is NOT parked: its driver hangs; see to "
                               "the device, then run `aortc park`\n";
    (void)!write(STDERR_FILENO, text, sizeof text - 1);
    _exit(ERROR_RUNTIME);
}

static bool send_step(struct takeover *takeover, struct guard *guard, const float *shape,
                      struct error *error)
{
    alarm(HUNG_S);
    int failure =
        guard_send(guard, demand_of_shape(shape), takeover->watch->journal.frame).send_errno;
    if (failure)
        return error_runtime(error, "its driver cannot send: %s", strerror(failure));
    takeover->give_up_ns = clock_now_ns() + RETRY_S * NS_PER_S;
    return true;
}

/* The mirror holds the journal's newest command or the one before. Only the newest is sure to be a
 * permitted step from both, so it goes first. */
static bool ramp(struct takeover *takeover, struct mirror mirror, struct error *error)
{
    struct journal *journal = &takeover->watch->journal;
    int actuators = takeover->plan.mirror.actuators;
    journal->newest %= 2;
    memcpy(takeover->last, journal->commands[journal->newest], actuators * sizeof(float));
    struct guard *guard =
        guard_create(mirror, actuators, &takeover->plan.limits, takeover->last, journal, error);
    if (!guard)
        return error_prefix(error, "there is no ramp from the last command: ");
    bool sent = send_step(takeover, guard, takeover->last, error);
    while (sent && !guard_arrived(guard, demand_of_shape(takeover->park))) {
        clock_sleep_until(clock_now_ns() + takeover->ramp_ns);
        sent = send_step(takeover, guard, takeover->park, error);
    }
    guard_destroy(guard);
    return sent;
}

static bool open_and_ramp(struct takeover *takeover, struct error *error)
{
    struct aortc_mirror_setup setup = driver_setup(takeover);
    struct aortc_error cause = {.key = -1};
    alarm(HUNG_S);
    struct mirror mirror = {takeover->driver, takeover->driver->open(&setup, &cause)};
    if (!mirror.device)
        return error_runtime(error, "its driver cannot open it: %.*s", (int)sizeof cause.text,
                             cause.text);
    bool parked = setup.actuators == takeover->plan.mirror.actuators
                      ? ramp(takeover, mirror, error)
                      : error_runtime(error, "it now has %d actuators, not %d", setup.actuators,
                                      takeover->plan.mirror.actuators);
    mirror.driver->close(mirror.device);
    return parked;
}

const char *takeover_park(struct takeover *takeover, struct error *error)
{
    if (takeover->watch->journal.attempts == 0)
        return "the mirror was never driven";
    if (takeover->driver == &sim_mirror_driver)
        return "the simulated mirror ended with the loop";
    copy_park_and_pace(takeover, error);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = abandon_hung_driver}, NULL);
    takeover->give_up_ns = clock_now_ns() + RETRY_S * NS_PER_S;
    bool parked;
    /* Bad input is a damaged journal, which no further try mends. */
    while (!(parked = open_and_ramp(takeover, error)) && error->kind != ERROR_INPUT &&
           clock_now_ns() < takeover->give_up_ns)
        clock_sleep_until(clock_now_ns() + RETRY_PAUSE_NS);
    alarm(0);
    if (parked)
        return "the mirror is parked";
    error->kind = ERROR_RUNTIME;
    error_format_prefix(error, "the mirror is NOT parked: ");
    return NULL;
}

static const char *lock_and_park(struct takeover *takeover, struct error *error)
{
    struct aortc_mirror_setup setup = driver_setup(takeover);
    struct aortc_error cause = {.key = -1};
    const char *outcome = NULL;
    int lock = mirror_lock_create(error);
    if (lock < 0)
        return NULL;
    enum mirror_lock_result result =
        mirror_lock_take(lock, takeover->plan.mirror.driver, takeover->driver, &setup, &cause);
    if (result == MIRROR_LOCK_TAKEN)
        outcome = takeover_park(takeover, error);
    else if (result == MIRROR_LOCK_BUSY)
        outcome = "another service owns the mirror now";
    else
        error_runtime(error, "%.*s", (int)sizeof cause.text, cause.text);
    close(lock);
    return outcome;
}

bool takeover_leftover(struct handover *handover, const struct claim *claim, struct error *error)
{
    if (!handover_driven(handover))
        return true;
    struct takeover *takeover = takeover_prepare(handover, error);
    const char *outcome = takeover ? lock_and_park(takeover, error) : NULL;
    free(takeover);
    if (outcome) {
        handover_clear(handover);
        log_warning("the last service left the mirror driven; %s", outcome);
        return true;
    }
    struct error cause = *error;
    return error_runtime(error,
                         "the last service left the mirror driven, and %s. See to the device and "
                         "try again, or make the mirror safe by hand and remove %s",
                         cause.text, claim->journal_path);
}
