/* Parks the mirrors of a loop that has gone. */
#pragma once

#include "rtc/service/handover.h"

struct emergency_park;

/* Copies the plan to private memory, where no stray write of the loop's process can reach it,
 * checks it and loads the driver. It opens no device. Release it with free(). */
struct emergency_park *emergency_park_prepare(struct handover *handover, struct error *error);

/* Only once the loop can no longer send, and under the mirror's lock. Returns what became of the
 * mirrors, in words that last as long as `parking`, or NULL. It logs nothing, as a log can
 * block. */
const char *emergency_park(struct emergency_park *parking, struct error *error);

/* Both steps and the lock, for a journal that an earlier service left. It does nothing unless that
 * one drove the mirror. */
bool emergency_park_leftover(struct handover *handover, const struct instance_lock *instance,
                             struct error *error);
