/* An absolute schedule for cameras that make their own frames. Safe on real-time threads. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pace {
    int64_t period_ns;
    int64_t due_ns; /* of the next frame; 0 until the first wait, which starts the schedule */
};

struct pace pace_at(double rate_hz);

/* Waits until the next frame is due. False if the deadline comes first. */
bool pace_wait(struct pace *pace, int64_t deadline_ns, bool spin);

/* Moves on to the first slot after `now_ns`, so that no burst follows a stall. */
void pace_advance(struct pace *pace, int64_t now_ns);

/* Spins or sleeps until that moment. */
void pace_idle(int64_t moment_ns, bool spin);
