#include "mirror/guard.h"

#include "base/clock.h"
#include "base/memory.h"
#include "mirror/guard_coupled.h"
#include "mirror/guard_rounding.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#define OWN_ARRAYS 6

/* Against a coupled limit a ramp can creep on for ever. It ends below this part of a step. */
#define CREEP 1e-4

struct guard {
    struct mirror mirror;
    int actuators;
    bool coupled; /* some limit ties actuators together */
    struct journal *journal;
    float *command, *before; /* the last two delivered */
    float *next;             /* in the journal, where it is not the newest */
    /* What range and step let the next command be, worked out between frames. `low` begins the one
     * allocation. */
    float *low, *high;
    float *clamped; /* the demand within them, kept where a coupled limit has to move it */
    float *goal;    /* of that move */
    uint64_t count;
    int saturated;
    bool driven;
    bool delivered; /* the last send succeeded, so the mirror is known to hold `command` */
    struct guard_limits limits; /* with ranges */
};

/* Shrinks the window to what lies within a step of `shape`. */
VECTORISED static void narrow(float *restrict low, float *restrict high,
                              const float *restrict shape, double step, int count)
{
    for (int i = 0; i < count; i++) {
        float down = float_above(shape[i] - step), up = float_below(shape[i] + step);
        low[i] = GREATER(low[i], down);
        high[i] = LESSER(high[i], up);
    }
}

static void open_window(struct guard *guard)
{
    memcpy(guard->low, guard->limits.low, guard->actuators * sizeof(float));
    memcpy(guard->high, guard->limits.high, guard->actuators * sizeof(float));
}

static void limit_next_step(struct guard *guard, const float *shape)
{
    if (isfinite(guard->limits.max_step))
        narrow(guard->low, guard->high, shape, guard->limits.max_step, guard->actuators);
}

/* One pass, as it lies between the last pixel and the mirror. Returns how many values it changed,
 * or -1 if any is not finite. */
VECTORISED static int clamp(float *restrict command, struct demand demand,
                            const float *restrict low, const float *restrict high, int count)
{
    int clipped = 0, not_finite = 0;
    for (int i = 0; i < count; i++) {
        float wanted = demand_at(demand, i), least = low[i], most = high[i];
        not_finite |= !(fabsf(wanted) <= FLT_MAX);
        float raised = GREATER(wanted, least);
        command[i] = LESSER(raised, most);
        clipped += command[i] != wanted;
    }
    return not_finite ? -1 : clipped;
}

void guard_restart(struct guard *guard, const float *start)
{
    guard_conform(&guard->limits, start, guard->command, guard->actuators);
    open_window(guard);
    limit_next_step(guard, guard->command);
}

struct guard *guard_create(struct mirror mirror, int actuators, const struct guard_limits *limits,
                           const float *start, struct journal *journal, struct error *error)
{
    if (!guard_check_limits(limits, error) || !guard_check_shape(limits, start, actuators, error))
        return NULL;
    size_t stride = ROUND_UP((size_t)actuators, CACHE_LINE / sizeof(float));
    struct guard *guard = memory_zeroed(1, sizeof *guard);
    float *arrays = memory_zeroed(OWN_ARRAYS * stride, sizeof(float));
    if (!guard || !arrays) {
        free(guard);
        free(arrays);
        error_no_memory(error);
        return NULL;
    }
    *guard = (struct guard){.mirror = mirror,
                            .actuators = actuators,
                            .coupled = limits->max_difference > 0 || limits->max_sum > 0 ||
                                       limits->slave_row_count > 0,
                            .journal = journal,
                            .count = journal->count,
                            .command = arrays + stride,
                            .before = arrays + 5 * stride,
                            .next = journal->commands[1 - journal->newest],
                            .low = arrays,
                            .high = arrays + 2 * stride,
                            .clamped = arrays + 3 * stride,
                            .goal = arrays + 4 * stride,
                            .limits = *limits};
    if (!limits->has_ranges)
        guard_set_ranges(&guard->limits, NULL, NULL, actuators, error);
    guard_restart(guard, start);
    return guard;
}

void guard_destroy(struct guard *guard)
{
    if (guard)
        free(guard->low);
    free(guard);
}

/* Moves `next` to where the coupled limits allow it. Returns what it would be without them. */
static const float *limit_coupled(const struct guard *guard, struct demand demand)
{
    const struct guard_limits *limits = &guard->limits;
    struct move move = {limits, guard->actuators, guard->command, guard->low, guard->high};
    coupled_follow(limits, guard->next);
    if (coupled_allows(&move, guard->next))
        return guard->next;
    size_t bytes = guard->actuators * sizeof(float);
    memcpy(guard->clamped, guard->next, bytes);

    /* The limits are convex, so the straight way to an allowed shape is open and a ramp arrives. */
    clamp(guard->goal, demand, limits->low, limits->high, guard->actuators);
    coupled_follow(limits, guard->goal);
    struct move leap = {limits, guard->actuators, guard->command, limits->low, limits->high};
    bool only_too_far = coupled_allows(&leap, guard->goal);
    if (only_too_far)
        coupled_shorten(&move, guard->goal);
    else
        memcpy(guard->goal, guard->clamped, bytes);
    coupled_approach(&move, guard->goal, guard->next);
    return only_too_far ? guard->next : guard->clamped;
}

struct verdict {
    bool finite;
    bool untouched;         /* the command is the demand */
    const float *uncoupled; /* the command, had range and step been the only limits */
};

/* Leaves the command in `next`. */
static struct verdict limit(const struct guard *guard, struct demand demand)
{
    int changed = clamp(guard->next, demand, guard->low, guard->high, guard->actuators);
    if (changed < 0) {
        memcpy(guard->next, guard->command, guard->actuators * sizeof(float));
        return (struct verdict){0};
    }
    if (guard->coupled)
        return (struct verdict){true, false, limit_coupled(guard, demand)};
    return (struct verdict){true, changed == 0, guard->next};
}

struct tally {
    int clipped, saturated;
};

VECTORISED static struct tally count_held(const struct guard_limits *limits, struct demand demand,
                                          const float *command, const float *uncoupled, int count)
{
    int clipped = 0, saturated = 0;
    for (int i = 0; i < count; i++) {
        float wanted = demand_at(demand, i), sent = command[i];
        int held = (limits->kinds[i] == ACTUATOR_FREE) & (sent != wanted);
        int at_end = ((wanted > sent) & (sent >= limits->high[i])) |
                     ((wanted < sent) & (sent <= limits->low[i]));
        clipped += held;
        saturated += held & (at_end | (sent != uncoupled[i]));
    }
    return (struct tally){clipped, saturated};
}

static struct tally tally(const struct guard *guard, struct demand demand, const float *command,
                          struct verdict verdict)
{
    if (!verdict.finite)
        return (struct tally){guard->actuators, guard->saturated};
    if (verdict.untouched)
        return (struct tally){0};
    return count_held(&guard->limits, demand, command, verdict.uncoupled, guard->actuators);
}

static void record(struct guard *guard, const struct aortc_command *command)
{
    struct journal *journal = guard->journal;
    uint32_t before = journal->newest;
    atomic_store_explicit(&journal->frame, command->frame, memory_order_relaxed);
    atomic_store_explicit(&journal->count, command->count, memory_order_relaxed);
    atomic_store_explicit(&journal->newest, 1 - before, memory_order_release);
    atomic_store_explicit(&journal->attempts, journal->attempts + 1, memory_order_release);
    guard->next = journal->commands[before];
}

static void accept(struct guard *guard, const float *command)
{
    float *oldest = guard->before;
    guard->before = guard->command;
    guard->command = memcpy(oldest, command, guard->actuators * sizeof(float));
    guard->count++;
    if (isfinite(guard->limits.max_step))
        open_window(guard);
}

struct guard_outcome guard_send(struct guard *guard, struct demand demand, uint64_t frame)
{
    struct verdict verdict = limit(guard, demand);
    struct aortc_command command = {guard->next, frame, guard->count + 1};
    guard->driven = true;
    record(guard, &command);
    int64_t sent_ns = clock_now_ns();
    int send_errno = guard->mirror.driver->send(guard->mirror.device, &command);
    atomic_store_explicit(&guard->journal->returns, guard->journal->attempts, memory_order_release);

    struct tally held = tally(guard, demand, command.values, verdict);
    guard->delivered = !send_errno;
    if (guard->delivered) {
        accept(guard, command.values);
        guard->saturated = held.saturated;
    }
    /* After a failure the mirror may hold either shape, so the window stays near both. */
    limit_next_step(guard, command.values);
    return (struct guard_outcome){!verdict.finite, held.clipped, send_errno, sent_ns};
}

void guard_rehearse(struct guard *guard, struct demand demand)
{
    clamp(guard->next, demand, guard->low, guard->high, guard->actuators);
}

bool guard_arrived(const struct guard *guard, struct demand demand)
{
    if (!guard->delivered)
        return false;
    struct verdict verdict = limit(guard, demand);
    const struct guard_limits *limits = &guard->limits;
    bool blocked = verdict.uncoupled != guard->next;
    double slack = blocked ? CREEP * fmin(limits->max_step, limits->max - limits->min) : 0;
    for (int i = 0; i < guard->actuators; i++)
        if (fabsf(guard->next[i] - guard->command[i]) > slack)
            return false;
    return verdict.finite;
}

const float *guard_command(const struct guard *guard)
{
    return guard->command;
}

const float *guard_command_before(const struct guard *guard)
{
    return guard->before;
}

int guard_saturated(const struct guard *guard)
{
    return guard->saturated;
}

bool guard_driven(const struct guard *guard)
{
    return guard->driven;
}
