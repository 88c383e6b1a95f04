#include "mirror/guard_gate.h"

#include "base/os/clock.h"
#include "base/os/memory.h"
#include "mirror/guard_coupled.h"
#include "mirror/guard_rounding.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#define OWN_ARRAYS 4

/* Against a coupled limit a ramp can creep on for ever. It ends below this part of a step. */
#define CREEP 1e-4

#define REPEAT_NS (10 * NS_PER_MS)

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

static void open_window(struct gate *gate)
{
    memcpy(gate->low, gate->limits.low, gate->actuators * sizeof(float));
    memcpy(gate->high, gate->limits.high, gate->actuators * sizeof(float));
}

static void limit_next_step(struct gate *gate, const float *shape)
{
    if (isfinite(gate->limits.max_step))
        narrow(gate->low, gate->high, shape, gate->limits.max_step, gate->actuators);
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

void gate_restart(struct gate *gate, const float *start)
{
    guard_conform(&gate->limits, start, gate->command, gate->actuators);
    open_window(gate);
    limit_next_step(gate, gate->command);
}

bool gate_init(struct gate *gate)
{
    struct guard_limits *limits = &gate->limits;
    size_t stride = ROUND_UP((size_t)gate->actuators, CACHE_LINE / sizeof(float));
    gate->low = memory_zeroed(OWN_ARRAYS * stride, sizeof(float));
    if (!gate->low)
        return false;
    gate->high = gate->low + stride;
    gate->clamped = gate->high + stride;
    gate->goal = gate->clamped + stride;
    gate->coupled =
        limits->max_difference > 0 || limits->max_sum > 0 || limits->slave_row_count > 0;
    gate->count = gate->journal->count;
    gate->next = gate->journal->commands[1 - gate->journal->newest];
    struct error unused;
    if (!limits->has_ranges)
        guard_set_ranges(limits, NULL, NULL, gate->actuators, &unused);
    return true;
}

void gate_free(struct gate *gate)
{
    free(gate->low);
}

/* Moves `next` to where the coupled limits allow it. Returns what it would be without them. */
static const float *limit_coupled(const struct gate *gate, struct demand demand)
{
    const struct guard_limits *limits = &gate->limits;
    struct move move = {limits, gate->actuators, gate->command, gate->low, gate->high};
    coupled_follow(limits, gate->next);
    if (coupled_allows(&move, gate->next))
        return gate->next;
    size_t bytes = gate->actuators * sizeof(float);
    memcpy(gate->clamped, gate->next, bytes);

    /* The limits are convex, so the straight way to an allowed shape is open and a ramp arrives. */
    clamp(gate->goal, demand, limits->low, limits->high, gate->actuators);
    coupled_follow(limits, gate->goal);
    struct move leap = {limits, gate->actuators, gate->command, limits->low, limits->high};
    bool only_too_far = coupled_allows(&leap, gate->goal);
    if (only_too_far)
        coupled_shorten(&move, gate->goal);
    else
        memcpy(gate->goal, gate->clamped, bytes);
    coupled_approach(&move, gate->goal, gate->next);
    return only_too_far ? gate->next : gate->clamped;
}

/* Leaves the command in `next`. */
static struct verdict limit(const struct gate *gate, struct demand demand)
{
    int changed = clamp(gate->next, demand, gate->low, gate->high, gate->actuators);
    if (changed < 0)
        return (struct verdict){0};
    if (gate->coupled)
        return (struct verdict){true, false, limit_coupled(gate, demand)};
    return (struct verdict){true, changed == 0, gate->next};
}

bool gate_limit(struct gate *gate, struct demand demand)
{
    gate->verdict = limit(gate, demand);
    return gate->verdict.finite;
}

void gate_refuse(struct gate *gate)
{
    memcpy(gate->next, gate->command, gate->actuators * sizeof(float));
    gate->verdict = (struct verdict){0};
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

static struct tally tally(const struct gate *gate, struct demand demand, const float *command,
                          struct verdict verdict)
{
    if (!verdict.finite)
        return (struct tally){gate->actuators, gate->saturated};
    if (verdict.untouched)
        return (struct tally){0};
    return count_held(&gate->limits, demand, command, verdict.uncoupled, gate->actuators);
}

static void record(struct gate *gate, const struct aortc_command *command)
{
    struct journal *journal = gate->journal;
    uint32_t before = journal->newest;
    atomic_store_explicit(&journal->frame, command->frame, memory_order_relaxed);
    atomic_store_explicit(&journal->count, command->count, memory_order_relaxed);
    atomic_store_explicit(&journal->newest, 1 - before, memory_order_release);
    gate->next = journal->commands[before];
}

static int call_driver(struct gate *gate, const struct aortc_command *command)
{
    struct journal *journal = gate->journal;
    atomic_store_explicit(&journal->attempts, journal->attempts + 1, memory_order_release);
    gate->called_ns = clock_now_ns();
    int failure = gate->mirror.driver->send(gate->mirror.device, command);
    atomic_store_explicit(&journal->returns, journal->attempts, memory_order_release);
    return failure;
}

/* Every gate does this once for each command, so all keep to the same one of the joined arrays. */
static void hold(struct gate *gate, const float *command)
{
    float *oldest = gate->before;
    gate->before = gate->command;
    gate->command = memcpy(oldest, command, gate->actuators * sizeof(float));
}

void gate_sit_out(struct gate *gate)
{
    hold(gate, gate->command);
}

int64_t gate_transmit(struct gate *gate, uint64_t frame)
{
    struct aortc_command command = {gate->next, frame, gate->count + 1};
    gate->sent = gate->next;
    record(gate, &command);
    gate->send_errno = call_driver(gate, &command);
    gate->repeats = 0;
    return gate->called_ns;
}

/* The pauses grow so that a mirror behind a link that was down for long is parked soon after it is
 * back, and yet a day's repeats do not fill the socket of a program that reads none meanwhile. */
static int64_t next_pause_ns(const struct gate *gate)
{
    return gate->repeats < GUARD_REPEATS ? REPEAT_NS : gate->pause_ns + gate->pause_ns / 8;
}

int64_t gate_repeat(struct gate *gate, int64_t now_ns)
{
    if (now_ns >= gate->called_ns + next_pause_ns(gate)) {
        /* One that fails is as one that is lost. */
        call_driver(gate,
                    &(struct aortc_command){gate->command, gate->journal->frame, gate->count});
        gate->pause_ns = next_pause_ns(gate);
        gate->repeats++;
    }
    return gate->called_ns + next_pause_ns(gate);
}

int gate_settle(struct gate *gate, struct demand demand)
{
    struct tally held = tally(gate, demand, gate->sent, gate->verdict);
    gate->delivered = !gate->send_errno;
    gate->has_failed |= !gate->delivered;
    hold(gate, gate->delivered ? gate->sent : gate->command);
    if (gate->delivered) {
        gate->count++;
        gate->saturated = held.saturated;
        if (isfinite(gate->limits.max_step))
            open_window(gate);
    }
    /* After a failure the mirror may hold either shape, so the window stays near both. */
    limit_next_step(gate, gate->sent);
    return held.clipped;
}

void gate_rehearse(struct gate *gate, struct demand demand)
{
    clamp(gate->next, demand, gate->low, gate->high, gate->actuators);
}

bool gate_arrived(const struct gate *gate, struct demand demand)
{
    if (!gate->delivered)
        return false;
    struct verdict verdict = limit(gate, demand);
    if (!verdict.finite)
        return false;
    const struct guard_limits *limits = &gate->limits;
    bool blocked = verdict.uncoupled != gate->next;
    double slack = blocked ? CREEP * fmin(limits->max_step, limits->max - limits->min) : 0;
    for (int i = 0; i < gate->actuators; i++)
        if (fabsf(gate->next[i] - gate->command[i]) > slack)
            return false;
    return true;
}
