#include "sim/relay.h"

#include "base/core/common.h"
#include "base/os/clock.h"
#include "base/os/event.h"
#include "base/os/memory.h"

#include <stdlib.h>

/* The command for frame n lies in slot n modulo their count. The writer never waits: the reader
 * sees from the version that a copy was torn. */
struct slot {
    _Atomic uint64_t version; /* odd while being written */
    _Atomic uint64_t frame;
};

struct relay {
    size_t actuators, delay, slot_count;
    _Atomic float *values;            /* (slot_count, actuators) */
    _Atomic uint64_t next_unanswered; /* one past the last frame answered */
    struct event posted;
    bool unawaited;

    /* The camera's own. */
    uint64_t given_up_at; /* `next_unanswered` when answers last stopped */
    uint64_t shown_frame;
    float *shown, *spare;

    struct slot slots[];
};

struct relay *relay_create(int actuators, int delay)
{
    size_t slot_count = delay + 1;
    struct relay *relay = memory_zeroed(1, sizeof *relay + slot_count * sizeof(struct slot));
    if (!relay)
        return NULL;
    relay->actuators = actuators;
    relay->delay = delay;
    relay->slot_count = slot_count;
    relay->values = memory_zeroed(slot_count * actuators, sizeof *relay->values);
    relay->shown = memory_zeroed(actuators, sizeof(float));
    relay->spare = memory_zeroed(actuators, sizeof(float));
    if (!relay->values || !relay->shown || !relay->spare) {
        relay_destroy(relay);
        return NULL;
    }
    return relay;
}

void relay_destroy(struct relay *relay)
{
    if (!relay)
        return;
    free((void *)relay->values);
    free(relay->shown);
    free(relay->spare);
    free(relay);
}

void relay_expect_no_answers(struct relay *relay)
{
    relay->unawaited = true;
}

void relay_post(struct relay *relay, uint64_t frame, const float *command)
{
    size_t index = frame % relay->slot_count;
    struct slot *slot = &relay->slots[index];
    _Atomic float *values = relay->values + index * relay->actuators;
    slot->version++;
    slot->frame = frame;
    for (size_t i = 0; i < relay->actuators; i++)
        atomic_store_explicit(&values[i], command[i], memory_order_release);
    slot->version++;
    relay->next_unanswered = frame + 1;
    event_signal(&relay->posted);
}

bool relay_await(struct relay *relay, uint64_t frame, int64_t give_up_ns, int64_t deadline_ns,
                 bool spin)
{
    for (;;) {
        int64_t now_ns = clock_now_ns();
        uint32_t seen = event_read(&relay->posted);
        uint64_t unanswered = relay->next_unanswered;
        if (unanswered <= frame && now_ns >= give_up_ns)
            relay->given_up_at = unanswered;
        if (relay->unawaited || unanswered > frame || unanswered == relay->given_up_at)
            return true;
        if (now_ns >= deadline_ns)
            return false;
        if (spin)
            event_spin();
        else
            event_wait(&relay->posted, seen, LESSER(give_up_ns, deadline_ns));
    }
}

bool relay_answered(const struct relay *relay, uint64_t frame)
{
    return relay->next_unanswered > frame;
}

/* Shows the slot's command if it is due, and no older than the one shown. A torn copy is dropped:
 * a newer command is replacing it, and the next frame takes that. */
static void consider_slot(struct relay *relay, size_t index, uint64_t frame)
{
    struct slot *slot = &relay->slots[index];
    _Atomic float *values = relay->values + index * relay->actuators;
    uint64_t version = slot->version, answered = slot->frame;
    if (version == 0 || version % 2 == 1 || answered + relay->delay > frame ||
        answered < relay->shown_frame)
        return;
    /* Pairs with the release in relay_post: whoever sees a new value sees the new version too. */
    float *copy = relay->spare;
    for (size_t i = 0; i < relay->actuators; i++)
        copy[i] = atomic_load_explicit(&values[i], memory_order_acquire);
    if (slot->version != version)
        return;
    relay->spare = relay->shown;
    relay->shown = copy;
    relay->shown_frame = answered;
}

const float *relay_command(struct relay *relay, uint64_t frame)
{
    for (size_t index = 0; index < relay->slot_count; index++)
        consider_slot(relay, index, frame);
    return relay->shown;
}
