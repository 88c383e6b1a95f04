#include "rtc/service/emergency_park.h"

#include "base/core/log.h"
#include "base/os/memory.h"
#include "rtc/service/emergency_park_mirror.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

struct emergency_park {
    struct plan plan;
    char outcome[sizeof(struct error)];
    struct mirror_parking mirrors[];
};

typedef const char *park_method(struct mirror_parking *one, struct error *error);

struct result {
    const char *outcome; /* static, so it means the same in a parent */
    struct error error;
};

static int count_mirrors(const struct plan *plan)
{
    return LESSER(guard_part_count(&plan->limits), MAX_MIRRORS);
}

static bool prepare_all(struct emergency_park *parking, int count, struct handover *handover,
                        struct error *error)
{
    if (!handover_copy_plan(handover, &parking->plan, error))
        return false;
    for (int i = 0; i < count; i++)
        if (!mirror_park_prepare(&parking->mirrors[i], &parking->plan, i, &handover->watch, error))
            return false;
    return true;
}

struct emergency_park *emergency_park_prepare(struct handover *handover, struct error *error)
{
    int count = count_mirrors(&handover->plan);
    struct emergency_park *parking =
        memory_zeroed(1, sizeof *parking + count * sizeof(struct mirror_parking));
    if (!parking) {
        error_no_memory(error);
        return NULL;
    }
    if (prepare_all(parking, count, handover, error))
        return parking;
    free(parking);
    error->kind = ERROR_RUNTIME;
    error_format_prefix(error, "the mirror's journal is of no use: ");
    return NULL;
}

static void apply(park_method *method, struct mirror_parking *one, struct result *result)
{
    error_runtime(&result->error, "the mirror is NOT parked: its driver hung or crashed");
    struct error error;
    result->outcome = method(one, &error);
    if (!result->outcome)
        result->error = error;
}

/* A process for each, so that a driver that fails, hangs or crashes holds up no other mirror.
 * `results` are shared with them. */
static void apply_apart(struct emergency_park *parking, park_method *method, struct result *results)
{
    pid_t children[MAX_MIRRORS];
    int count = count_mirrors(&parking->plan);
    for (int i = 0; i < count; i++) {
        children[i] = fork();
        if (children[i] <= 0)
            apply(method, &parking->mirrors[i], &results[i]);
        if (children[i] == 0)
            _exit(0);
    }
    for (int i = 0; i < count; i++)
        while (children[i] > 0 && waitpid(children[i], NULL, 0) < 0 && errno == EINTR)
            ;
}

static const char *summarise(struct emergency_park *parking, const struct result *results,
                             struct error *error)
{
    struct error all = {.kind = ERROR_RUNTIME};
    bool safe = true;
    for (int i = count_mirrors(&parking->plan) - 1; i >= 0; i--) {
        safe &= results[i].outcome != NULL;
        error_format_prefix(&all, "[%s]: %s%s", parking->plan.limits.parts[i].name,
                            results[i].outcome ? results[i].outcome : results[i].error.text,
                            *all.text ? "; " : "");
    }
    if (!safe)
        *error = all;
    snprintf(parking->outcome, sizeof parking->outcome, "%s", all.text);
    return safe ? parking->outcome : NULL;
}

static const char *park_all(struct emergency_park *parking, park_method *method,
                            struct error *error)
{
    int count = count_mirrors(&parking->plan);
    if (count == 1)
        return method(parking->mirrors, error);
    struct result own[MAX_MIRRORS] = {0};
    struct result *shared =
        mmap(NULL, sizeof own, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) {
        for (int i = 0; i < count; i++)
            apply(method, &parking->mirrors[i], &own[i]);
    } else {
        apply_apart(parking, method, shared);
        memcpy(own, shared, sizeof own);
        munmap(shared, sizeof own);
    }
    return summarise(parking, own, error);
}

const char *emergency_park(struct emergency_park *parking, struct error *error)
{
    return park_all(parking, mirror_park, error);
}

bool emergency_park_leftover(struct handover *handover, const struct instance_lock *instance,
                             struct error *error)
{
    if (!handover_driven(handover))
        return true;
    struct emergency_park *parking = emergency_park_prepare(handover, error);
    const char *outcome = parking ? park_all(parking, mirror_lock_and_park, error) : NULL;
    if (outcome) {
        handover_clear(handover);
        log_warning("the last service left the mirror driven; %s", outcome);
    }
    bool safe = outcome;
    free(parking);
    if (safe)
        return true;
    struct error cause = *error;
    return error_runtime(error,
                         "the last service left the mirror driven, and %s. See to the device and "
                         "try again, or make the mirror safe by hand and remove %s",
                         cause.text, instance->journal_path);
}
