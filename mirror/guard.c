#include "mirror/guard.h"

#include "base/clock.h"
#include "base/common.h"
#include "base/memory.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct guard {
    struct mirror mirror;
    int actuators;
    float min, max; /* rounded inwards */
    double max_step;
    struct journal *journal;
    float *command;    /* the last delivered */
    float *next;       /* in the journal, where it is not the newest */
    float *low, *high; /* what the next command may be, worked out between frames */
    uint64_t count;
    bool driven;
    bool delivered; /* the last send succeeded, so the mirror is known to hold `command` */
};

/* The largest float that is not above `value`. Without a branch or a call, so that it vectorises.
 */
static inline float float_below(double value)
{
    float nearest = (float)value;
    int32_t bits;
    memcpy(&bits, &nearest, sizeof bits);
    bits -= (bits >> 31 | 1) & -(int32_t)((double)nearest > value);
    memcpy(&nearest, &bits, sizeof bits);
    return nearest;
}

static inline float float_above(double value)
{
    return -float_below(-value);
}

bool guard_check_limits(const struct guard_limits *limits, struct error *error)
{
    if (!(fabs(limits->min) <= FLT_MAX && fabs(limits->max) <= FLT_MAX))
        return error_input(error, "min and max must be finite");
    if (!(float_above(limits->min) < float_below(limits->max)))
        return error_input(error, "min (%g) must be below max (%g)", limits->min, limits->max);
    double finest = GREATER(fabs(limits->min), fabs(limits->max)) * FLT_EPSILON;
    if (!(limits->max_step >= finest))
        return error_input(error,
                           "max_step (%g) is too small to move a 32-bit command near the limits; "
                           "make it at least %.1g, or narrow min and max",
                           limits->max_step, 2 * finest);
    return true;
}

bool guard_check_shape(const struct guard_limits *limits, const float *shape, int actuators,
                       struct error *error)
{
    /* Rounded as the shape was, so that a shape written as the limit itself passes. */
    float min = (float)limits->min, max = (float)limits->max;
    for (int i = 0; i < actuators; i++)
        if (!(shape[i] >= min && shape[i] <= max))
            return error_input(error,
                               "actuator %d (counting from 0) is %g, outside the mirror's limits "
                               "of %g to %g",
                               i, shape[i], limits->min, limits->max);
    return true;
}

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

VECTORISED static void fill(float *values, float value, int count)
{
    for (int i = 0; i < count; i++)
        values[i] = value;
}

static void open_window(struct guard *guard)
{
    fill(guard->low, guard->min, guard->actuators);
    fill(guard->high, guard->max, guard->actuators);
}

static void limit_next_step(struct guard *guard, const float *shape)
{
    if (isfinite(guard->max_step))
        narrow(guard->low, guard->high, shape, guard->max_step, guard->actuators);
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
    open_window(guard);
    clamp(guard->command, demand_of_shape(start), guard->low, guard->high, guard->actuators);
    limit_next_step(guard, guard->command);
}

struct guard *guard_create(struct mirror mirror, int actuators, const struct guard_limits *limits,
                           const float *start, struct journal *journal, struct error *error)
{
    if (!guard_check_limits(limits, error) || !guard_check_shape(limits, start, actuators, error))
        return NULL;
    struct guard *guard = memory_zeroed(1, sizeof *guard);
    if (guard)
        *guard = (struct guard){.mirror = mirror,
                                .actuators = actuators,
                                .min = float_above(limits->min),
                                .max = float_below(limits->max),
                                .max_step = limits->max_step,
                                .command = memory_zeroed(actuators, sizeof(float)),
                                .journal = journal,
                                .next = journal->commands[1 - journal->newest],
                                .low = memory_zeroed(actuators, sizeof(float)),
                                .high = memory_zeroed(actuators, sizeof(float))};
    if (!guard || !guard->command || !guard->low || !guard->high) {
        guard_destroy(guard);
        error_no_memory(error);
        return NULL;
    }
    guard_restart(guard, start);
    return guard;
}

void guard_destroy(struct guard *guard)
{
    if (!guard)
        return;
    free(guard->command);
    free(guard->low);
    free(guard->high);
    free(guard);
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
    memcpy(guard->command, command, guard->actuators * sizeof(float));
    guard->count++;
    if (isfinite(guard->max_step))
        open_window(guard);
}

struct guard_outcome guard_send(struct guard *guard, struct demand demand, uint64_t frame)
{
    struct guard_outcome outcome = {
        .clipped = clamp(guard->next, demand, guard->low, guard->high, guard->actuators)};
    if (outcome.clipped < 0) {
        outcome = (struct guard_outcome){.refused = true, .clipped = guard->actuators};
        memcpy(guard->next, guard->command, guard->actuators * sizeof(float));
    }
    struct aortc_command command = {guard->next, frame, guard->count + 1};
    guard->driven = true;
    record(guard, &command);
    outcome.sent_ns = clock_now_ns();
    outcome.send_errno = guard->mirror.driver->send(guard->mirror.device, &command);
    guard->delivered = !outcome.send_errno;
    if (guard->delivered)
        accept(guard, command.values);
    /* After a failure the mirror may hold either shape, so the window stays near both. */
    limit_next_step(guard, command.values);
    return outcome;
}

void guard_rehearse(struct guard *guard, struct demand demand)
{
    clamp(guard->next, demand, guard->low, guard->high, guard->actuators);
}

bool guard_arrived(const struct guard *guard, struct demand demand)
{
    for (int i = 0; i < guard->actuators; i++)
        if (guard->command[i] != fminf(fmaxf(demand_at(demand, i), guard->min), guard->max))
            return false;
    return guard->delivered;
}

const float *guard_command(const struct guard *guard)
{
    return guard->command;
}

int guard_saturated(const struct guard *guard)
{
    int count = 0;
    for (int i = 0; i < guard->actuators; i++)
        count += (guard->command[i] <= guard->min) | (guard->command[i] >= guard->max);
    return count;
}

bool guard_driven(const struct guard *guard)
{
    return guard->driven;
}
