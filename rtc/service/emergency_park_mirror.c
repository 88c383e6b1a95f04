#include "rtc/service/emergency_park_mirror.h"

#include "base/os/clock.h"
#include "mirror/lock.h"
#include "sim/sim.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#define RETRY_S 5 /* without a command taken; a killed process may hold the device for a while */
#define RETRY_PAUSE_NS (5 * NS_PER_MS)
#define HUNG_S 10 /* in one call of the driver */
#define LONGEST_RAMP_NS NS_PER_S

/* Both may change while the loop runs. One that is damaged leaves the earlier copy in use. */
static bool copy_park_and_pace(struct mirror_parking *one, struct error *error)
{
    const struct watch *watch = one->watch;
    int actuators = one->mirror_config->actuators;
    int64_t ramp_ns = watch->ramp_ns;
    if (ramp_ns > 0 && ramp_ns <= LONGEST_RAMP_NS)
        one->ramp_ns = ramp_ns;
    const float *park = watch->parks[watch->park_count % 2] + one->first;
    if (!guard_check_shape(&one->limits, park, actuators, error))
        return false;
    memcpy(one->park, park, actuators * sizeof(float));
    return true;
}

bool mirror_park_prepare(struct mirror_parking *one, const struct plan *plan, int mirror,
                         struct watch *watch, struct error *error)
{
    one->watch = watch;
    one->journal = &watch->journals[mirror];
    one->mirror_config = &plan->mirrors[mirror];
    one->first = guard_span(&plan->limits, mirror, 0).first;
    one->ramp_ns = NS_PER_MS;
    guard_split(&plan->limits, mirror, &one->limits);
    one->driver = mirror_config_read(one->mirror_config, one->values, error);
    return one->driver && guard_check_limits(&one->limits, error) && copy_park_and_pace(one, error);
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

static bool send_step(struct mirror_parking *one, struct guard *guard, const float *shape,
                      struct error *error)
{
    alarm(HUNG_S);
    int failure = guard_send(guard, demand_of_shape(shape), one->journal->frame).send_errno;
    if (failure) {
        const char *words = guard_explain(guard);
        return error_runtime(error, "its driver cannot send: %s",
                             *words ? words : strerror(failure));
    }
    one->give_up_ns = clock_now_ns() + RETRY_S * NS_PER_S;
    return true;
}

/* The mirror holds the journal's newest command or the one before. Only the newest is sure to be a
 * permitted step from both, so it goes first. */
static bool ramp(struct mirror_parking *one, struct mirror mirror, struct error *error)
{
    struct journal *journal = one->journal;
    int actuators = one->mirror_config->actuators;
    journal->newest %= 2;
    memcpy(one->last, journal->commands[journal->newest], actuators * sizeof(float));
    struct guard *guard = guard_create(&mirror, actuators, &one->limits, one->last, journal, error);
    if (!guard)
        return error_prefix(error, "there is no ramp from the last command: ");
    bool sent = send_step(one, guard, one->last, error);
    while (sent && !guard_arrived(guard, demand_of_shape(one->park))) {
        clock_sleep_until(clock_now_ns() + one->ramp_ns);
        sent = send_step(one, guard, one->park, error);
    }
    if (sent)
        guard_finish_repeats(guard);
    guard_destroy(guard);
    return sent;
}

static bool open_and_ramp(struct mirror_parking *one, struct error *error)
{
    alarm(HUNG_S);
    struct mirror mirror = {
        one->driver, mirror_config_open(one->mirror_config, one->driver, one->values, error)};
    if (!mirror.device)
        return false;
    bool parked = ramp(one, mirror, error);
    mirror.driver->close(mirror.device);
    return parked;
}

const char *mirror_park(struct mirror_parking *one, struct error *error)
{
    if (guard_is_mount(&one->limits, 0))
        return "the mount stays where it is";
    if (one->journal->attempts == 0)
        return "the mirror was never driven";
    if (one->driver == &sim_mirror_driver)
        return "the simulated mirror ended with the loop";
    copy_park_and_pace(one, error);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = abandon_hung_driver}, NULL);
    one->give_up_ns = clock_now_ns() + RETRY_S * NS_PER_S;
    bool parked;
    /* Bad input is a damaged journal, which no further try mends. */
    while (!(parked = open_and_ramp(one, error)) && error->kind != ERROR_INPUT &&
           clock_now_ns() < one->give_up_ns)
        clock_sleep_until(clock_now_ns() + RETRY_PAUSE_NS);
    alarm(0);
    if (parked)
        return "the mirror is parked";
    error->kind = ERROR_RUNTIME;
    error_format_prefix(error, "the mirror is NOT parked: ");
    return NULL;
}

const char *mirror_lock_and_park(struct mirror_parking *one, struct error *error)
{
    struct aortc_mirror_setup setup = {one->values, one->mirror_config->actuators};
    struct aortc_error cause = {.key = -1};
    const char *outcome = NULL;
    int lock = mirror_lock_create(error);
    if (lock < 0)
        return NULL;
    enum mirror_lock_result result =
        mirror_lock_take(lock, one->mirror_config->driver, one->driver, &setup, &cause);
    if (result == MIRROR_LOCK_TAKEN)
        outcome = mirror_park(one, error);
    else if (result == MIRROR_LOCK_BUSY)
        outcome = "another service owns the mirror now";
    else
        error_runtime(error, "%.*s", (int)sizeof cause.text, cause.text);
    close(lock);
    return outcome;
}
