/* A mirror driver's rules. Commands go only if asked for, through the guard, and stay between the
 * park shape and the flat. */
#include "rtc/check/conformance/conformance.h"

#include "base/core/log.h"
#include "mirror/guard.h"
#include "rtc/parameters/loading.h"
#include "rtc/parameters/spec.h"
#include "sim/sim.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#define RETRY_NS (5 * NS_PER_S) /* as long as the guardian tries */

static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static atomic_int ending; /* the one that has come while the mirror was away from its park shape */

struct subject {
    const struct trial *trial;
    int index;
    struct mirror_device *device;
    struct guard *guard;
    struct journal *journal;
    const float *park, *flat;
    int64_t ramp_ns, sending_ns;
    uint64_t commands;
};

static struct subject take_subject(const struct trial *trial, int index)
{
    struct mirror_device *device = &trial->setup->devices.mirrors[index];
    trial->sheet->section = device->section;
    trial->sheet->driver = device->driver->name;
    return (struct subject){trial, index, .device = device};
}

static bool check_keys(void *argument, struct error *detail)
{
    const struct aortc_mirror_driver *driver = ((struct subject *)argument)->device->driver;
    return conformance_check_keys(driver->keys, driver->key_count, detail);
}

/* As the service does, since a mirror's size and limits may follow from the rest. */
static bool open_all(void *setup, struct error *detail)
{
    return setup_open(setup, detail);
}

static bool check_identity(void *argument, struct error *detail)
{
    const struct mirror_device *device = ((struct subject *)argument)->device;
    if (!device->driver->identify)
        return conformance_skip(detail, "it has no `identify`");
    struct aortc_value values[DEVICES_MAX_KEYS];
    mirror_config_values(&device->open->mirror_config, device->driver->key_count, values);
    char names[2][256] = {""};
    for (int i = 0; i < 2; i++) {
        struct aortc_error cause = {.key = -1};
        if (device->driver->identify(&(struct aortc_mirror_setup){values, device->actuators},
                                     names[i], sizeof names[i] - 1, &cause) != 0)
            return error_runtime(detail, "it fails while the mirror is open: %.*s",
                                 (int)sizeof cause.text, cause.text);
    }
    if (strcmp(names[0], names[1]) != 0)
        return error_runtime(detail, "the name changes, from \"%s\" to \"%s\"", names[0], names[1]);
    return conformance_pass(detail, "%s", names[0]);
}

static bool send_towards(struct subject *subject, const float *shape, struct error *detail)
{
    isolation_beat();
    clock_sleep_until(clock_now_ns() + subject->ramp_ns);
    struct guard_outcome outcome =
        guard_send(subject->guard, demand_of_shape(shape), ++subject->commands);
    subject->sending_ns += clock_now_ns() - outcome.sent_ns;
    if (outcome.send_errno < 0)
        return error_runtime(detail, "`send` returned %d, which is not an errno",
                             outcome.send_errno);
    const char *words = guard_explain(subject->guard);
    return !outcome.send_errno ||
           error_runtime(detail, "`send` failed: %s%s%s", strerror(outcome.send_errno),
                         *words ? ": " : "", words);
}

static bool send_park(void *argument, struct error *detail)
{
    struct subject *subject = argument;
    return send_towards(subject, subject->park, detail);
}

static bool visit_flat(struct subject *subject, struct error *detail)
{
    bool sent = send_park(subject, detail);
    while (sent && !ending &&
           (subject->commands < (uint64_t)subject->trial->wishes->frames ||
            !guard_arrived(subject->guard, demand_of_shape(subject->flat))))
        sent = send_towards(subject, subject->flat, detail);
    return sent;
}

static bool ramp_to_park(struct subject *subject, struct error *detail)
{
    while (!guard_arrived(subject->guard, demand_of_shape(subject->park)))
        if (!send_park(subject, detail))
            return false;
    return true;
}

static void note_ending(int signal_number)
{
    ending = signal_number;
}

/* No guardian watches, so Ctrl-C, or the end of the parent, waits for the mirror to be parked. */
static void put_off_endings(struct sigaction before[COUNT_OF(endings)])
{
    struct sigaction action = {.sa_handler = note_ending, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (sigaction(endings[i], NULL, &before[i]) == 0 && before[i].sa_handler != SIG_IGN)
            sigaction(endings[i], &action, NULL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

static void allow_endings(const struct sigaction before[COUNT_OF(endings)])
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        sigaction(endings[i], &before[i], NULL);
    if (ending)
        raise(ending);
}

static bool make_guard(struct subject *subject, struct error *detail)
{
    static const float zeros[MAX_ACTUATORS];
    static struct guard_limits limits;
    const struct setup *setup = subject->trial->setup;
    const float *flat = setup->parts[PARAMETER_FLAT][subject->index].values;
    const float *park = setup->parts[PARAMETER_PARK][subject->index].values;
    subject->flat = flat ? flat : zeros;
    subject->park = park ? park : subject->flat;
    subject->ramp_ns = setup_settings(setup->config).ramp_ns;
    guard_split(&setup->geometry.limits, subject->index, &limits);
    subject->journal = aligned_alloc(alignof(struct journal), sizeof(struct journal));
    if (!subject->journal)
        return error_no_memory(detail);
    memset(subject->journal, 0, sizeof(struct journal));
    struct mirror mirror = port_mirror(&subject->device->open->port);
    subject->guard = guard_create(&mirror, subject->device->actuators, &limits, subject->park,
                                  subject->journal, detail);
    return subject->guard;
}

static bool check_sending(void *argument, struct error *detail)
{
    struct subject *subject = argument;
    struct error unused;
    if (!subject->trial->wishes->move)
        return conformance_skip(detail, "it would move the mirror; add --move");
    if (!make_guard(subject, detail))
        return false;
    struct sigaction before[COUNT_OF(endings)];
    put_off_endings(before);
    bool sent = visit_flat(subject, detail);
    bool parked = ramp_to_park(subject, sent ? detail : &unused);
    if (parked)
        guard_finish_repeats(subject->guard);
    else
        error_format_prefix(detail, "the mirror is NOT parked: ");
    if (ending && !parked)
        log_error("%s", detail->text);
    allow_endings(before);
    return sent && parked &&
           conformance_pass(detail, "%.0f commands, of %.1f us on average",
                            (double)subject->commands,
                            (double)subject->sending_ns / (double)subject->commands / NS_PER_US);
}

static bool check_allocations(void *subject, struct error *detail)
{
    return conformance_check_allocations(send_park, subject, detail);
}

static void *open_again(const struct mirror_config *mirror_config,
                        const struct aortc_mirror_driver *driver, struct error *detail)
{
    struct aortc_value values[DEVICES_MAX_KEYS];
    mirror_config_values(mirror_config, driver->key_count, values);
    return mirror_config_open(mirror_config, driver, values, detail);
}

/* As `reset` does. */
static bool reopen(void *argument, struct error *detail)
{
    struct subject *subject = argument;
    struct open_mirror *open = subject->device->open;
    port_close(&open->port);
    port_attach(&open->port, open_again(&open->mirror_config, open->port.driver, detail));
    return open->port.device && (!subject->guard || send_park(subject, detail));
}

static bool check_reopening(void *subject, struct error *detail)
{
    return conformance_check_leaks(reopen, subject, detail);
}

static void try_mirror(const struct trial *trial, int index)
{
    struct sheet *sheet = trial->sheet;
    struct subject subject = take_subject(trial, index);
    conformance_try(sheet, "keys", check_keys, &subject);
    conformance_try(sheet, "identify", check_identity, &subject);
    if (conformance_try(sheet, "send", check_sending, &subject)) {
        conformance_try(sheet, "allocation", check_allocations, &subject);
    } else { /* it may be far from its park shape */
        guard_destroy(subject.guard);
        subject.guard = NULL;
    }
    if (conformance_try(sheet, "reopen", check_reopening, &subject))
        sheet->mirror_configs[index] = subject.device->open->mirror_config;
    guard_destroy(subject.guard);
    free(subject.journal);
}

void conformance_mirrors(const void *context)
{
    const struct trial *trial = context;
    struct devices *devices = &trial->setup->devices;
    take_subject(trial, 0);
    if (!conformance_try(trial->sheet, "open", open_all, trial->setup)) {
        devices_close(devices);
        return;
    }
    for (int i = 0; i < devices->mirror_count; i++)
        try_mirror(trial, i);
    for (int i = 0; i < devices->mirror_count; i++)
        if (devices->mirrors[i].driver != &sim_mirror_driver)
            devices->mirrors[i].open = NULL; /* never closed, as in a crash */
    isolation_beat();
    devices_close(devices);
}

static bool check_emergency_park(void *argument, struct error *detail)
{
    struct subject *subject = argument;
    const struct aortc_mirror_driver *driver = subject->device->driver;
    if (driver == &sim_mirror_driver)
        return conformance_skip(detail, "a simulated mirror ends with its process");
    int64_t end_ns = clock_now_ns() + RETRY_NS;
    void *device;
    while (!(device = open_again(&subject->trial->sheet->mirror_configs[subject->index], driver,
                                 detail))) {
        if (clock_now_ns() > end_ns)
            return error_prefix(detail, "the guardian could not park it after a crash: ");
        clock_sleep_until(clock_now_ns() + 100 * NS_PER_MS);
    }
    driver->close(device);
    return conformance_pass(detail, "%s", "");
}

void conformance_mirrors_after_crash(const void *context)
{
    const struct trial *trial = context;
    for (int i = 0; i < trial->setup->devices.mirror_count; i++) {
        struct subject subject = take_subject(trial, i);
        if (*trial->sheet->mirror_configs[i].driver)
            conformance_try(trial->sheet, "rescue", check_emergency_park, &subject);
    }
}
