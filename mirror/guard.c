#include "mirror/guard.h"

#include "base/os/clock.h"
#include "base/os/memory.h"
#include "mirror/guard_gate.h"

#include <math.h>
#include <stdlib.h>

#define MOUNT_ROUNDING 5e-7 /* of its largest command */

struct guard {
    int count;
    unsigned mounts; /* a bit for each */
    bool driven;
    float *joined; /* the allocation of the last two commands */
    struct gate gates[];
};

#define FOR_EACH_GATE(gate, guard)                                                                 \
    for (__typeof__ (&(guard)->gates[0])(gate) = (guard)->gates;                                   \
         (gate) < (guard)->gates + (guard)->count; (gate)++)

static unsigned bit_of(const struct guard *guard, const struct gate *gate)
{
    return 1U << (gate - guard->gates);
}

static struct demand share_of(struct demand demand, const struct gate *gate)
{
    return (struct demand){demand.base + gate->first, demand.change + gate->first, demand.scale};
}

static bool build(struct guard *guard, const struct mirror *mirrors, int actuators,
                  const struct guard_limits *limits, struct journal *journals)
{
    size_t stride = ROUND_UP((size_t)actuators, CACHE_LINE / sizeof(float));
    guard->count = guard_part_count(limits);
    guard->joined = memory_zeroed(2 * stride, sizeof(float));
    for (int i = 0; guard->joined && i < guard->count; i++) {
        struct gate *gate = &guard->gates[i];
        struct guard_span span = guard_span(limits, i, actuators);
        gate->mirror = mirrors[i];
        gate->first = span.first;
        gate->actuators = span.actuators;
        gate->journal = &journals[i];
        gate->command = guard->joined + span.first;
        gate->before = gate->command + stride;
        guard_split(limits, i, &gate->limits);
        if (!gate_init(gate))
            return false;
    }
    return guard->joined;
}

struct guard *guard_create(const struct mirror *mirrors, int actuators,
                           const struct guard_limits *limits, const float *start,
                           struct journal *journals, struct error *error)
{
    if (!guard_check_limits(limits, error) || !guard_check_shape(limits, start, actuators, error))
        return NULL;
    struct guard *guard =
        memory_zeroed(1, sizeof *guard + guard_part_count(limits) * sizeof(struct gate));
    if (!guard || !build(guard, mirrors, actuators, limits, journals)) {
        guard_destroy(guard);
        error_no_memory(error);
        return NULL;
    }
    guard_restart(guard, start);
    guard->mounts = limits->mounts;
    return guard;
}

void guard_destroy(struct guard *guard)
{
    if (!guard)
        return;
    FOR_EACH_GATE (gate, guard)
        gate_free(gate);
    free(guard->joined);
    free(guard);
}

void guard_restart(struct guard *guard, const float *start)
{
    FOR_EACH_GATE (gate, guard)
        if (!(guard->mounts & bit_of(guard, gate)))
            gate_restart(gate, start ? start + gate->first : NULL);
}

/* The mirrors correct together, so a demand that is not finite for one moves none. */
static bool limit_all(struct guard *guard, struct demand demand)
{
    bool finite = true;
    FOR_EACH_GATE (gate, guard)
        finite &= gate_limit(gate, share_of(demand, gate));
    if (!finite)
        FOR_EACH_GATE (gate, guard)
            gate_refuse(gate);
    return finite;
}

/* Every driver is called before any of the bookkeeping. */
static struct guard_outcome send_to(struct guard *guard, unsigned mirrors, struct demand demand,
                                    uint64_t frame)
{
    struct guard_outcome outcome = {.refused = !limit_all(guard, demand)};
    guard->driven = true;
    FOR_EACH_GATE (gate, guard)
        if (mirrors & bit_of(guard, gate))
            outcome.sent_ns = gate_transmit(gate, frame);
    FOR_EACH_GATE (gate, guard) {
        if (!(mirrors & bit_of(guard, gate))) {
            gate_sit_out(gate);
            continue;
        }
        outcome.clipped += gate_settle(gate, share_of(demand, gate));
        outcome.taken |= gate->delivered;
        if (!outcome.send_errno)
            outcome.send_errno = gate->send_errno;
    }
    return outcome;
}

struct guard_outcome guard_send(struct guard *guard, struct demand demand, uint64_t frame)
{
    return send_to(guard, ~guard->mounts, demand, frame);
}

static unsigned on_their_way(const struct guard *guard, struct demand demand)
{
    unsigned mirrors = 0;
    FOR_EACH_GATE (gate, guard)
        if (!gate_arrived(gate, share_of(demand, gate)))
            mirrors |= bit_of(guard, gate);
    return mirrors & ~guard->mounts;
}

struct guard_outcome guard_ramp(struct guard *guard, struct demand demand, uint64_t frame)
{
    return send_to(guard, on_their_way(guard, demand), demand, frame);
}

bool guard_arrived(const struct guard *guard, struct demand demand)
{
    return on_their_way(guard, demand) == 0;
}

struct guard_move guard_move_mount(struct guard *guard, int mirror, const float *target,
                                   uint64_t frame)
{
    struct gate *gate = &guard->gates[mirror];
    if (!gate_limit(gate, demand_of_shape(target)))
        gate_refuse(gate);
    gate_transmit(gate, frame);
    gate_settle(gate, demand_of_shape(target));
    gate_sit_out(gate); /* back to the joined array that the others are at */
    return (struct guard_move){gate->send_errno, gate->saturated > 0};
}

/* A target that was made by adding to a difference may be a rounding away from the command. */
bool guard_mount_arrived(struct guard *guard, int mirror, const float *target)
{
    struct gate *gate = &guard->gates[mirror];
    double slack = MOUNT_ROUNDING * fmax(fabs(gate->limits.min), fabs(gate->limits.max));
    bool finite = gate_limit(gate, demand_of_shape(target));
    for (int i = 0; finite && i < gate->actuators; i++)
        if (fabsf(gate->next[i] - gate->command[i]) > fmin(slack, gate->limits.max_step / 2))
            return false;
    return true;
}

void guard_place_mount(struct guard *guard, int mirror, const float *position)
{
    struct gate *gate = &guard->gates[mirror];
    float within[MAX_MOUNT_AXES];
    for (int i = 0; i < gate->actuators; i++)
        within[i] = fminf(fmaxf(position[i], gate->limits.low[i]), gate->limits.high[i]);
    if (guard_check_shape(&gate->limits, within, gate->actuators, &(struct error){0}))
        gate_restart(gate, within);
}

struct guard_repeats guard_repeat(struct guard *guard, int64_t now_ns)
{
    struct guard_repeats all = {true, INT64_MAX};
    FOR_EACH_GATE (gate, guard) {
        if (!gate->mirror.driver->may_lose_commands || !gate->delivered ||
            guard->mounts & bit_of(guard, gate))
            continue;
        int64_t due_ns = gate_repeat(gate, now_ns);
        all.due_ns = LESSER(all.due_ns, due_ns);
        all.done &= gate->repeats >= GUARD_REPEATS;
    }
    return all;
}

void guard_finish_repeats(struct guard *guard)
{
    for (struct guard_repeats repeats; !(repeats = guard_repeat(guard, clock_now_ns())).done;)
        clock_sleep_until(repeats.due_ns);
}

void guard_repeat_afresh(struct guard *guard)
{
    FOR_EACH_GATE (gate, guard)
        gate->repeats = 0;
}

void guard_rehearse(struct guard *guard, struct demand demand)
{
    FOR_EACH_GATE (gate, guard)
        gate_rehearse(gate, share_of(demand, gate));
}

void guard_doubt_failed(struct guard *guard)
{
    FOR_EACH_GATE (gate, guard) {
        gate->delivered &= !gate->has_failed;
        gate->has_failed = false;
        if (guard->mounts & bit_of(guard, gate)) /* no parking will show that it works */
            gate->send_errno = 0;
    }
}

unsigned guard_failing(const struct guard *guard)
{
    unsigned mirrors = 0;
    FOR_EACH_GATE (gate, guard)
        if (gate->send_errno)
            mirrors |= bit_of(guard, gate);
    return mirrors;
}

const char *guard_explain(const struct guard *guard)
{
    FOR_EACH_GATE (gate, guard)
        if (gate->send_errno)
            return mirror_explain(gate->mirror);
    return "";
}

const float *guard_command(const struct guard *guard)
{
    return guard->gates[0].command;
}

const float *guard_command_before(const struct guard *guard)
{
    return guard->gates[0].before;
}

struct guard_saturation guard_saturation(const struct guard *guard)
{
    const struct gate *worst = guard->gates;
    FOR_EACH_GATE (gate, guard)
        if (guard->mounts & bit_of(guard, worst) ||
            (!(guard->mounts & bit_of(guard, gate)) &&
             gate->saturated * worst->actuators > worst->saturated * gate->actuators))
            worst = gate;
    return (struct guard_saturation){(int)(worst - guard->gates), worst->saturated,
                                     worst->actuators};
}

bool guard_driven(const struct guard *guard)
{
    return guard->driven;
}
