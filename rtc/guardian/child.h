/* Ending the loop's process. One that holds a GPU can take seconds to die, long after it has lost
 * the power to send, so those are two questions. */
#pragma once

#include "rtc/loop/watch.h"

#include <stdbool.h>
#include <sys/types.h>

/* Whether every thread has begun its exit. */
bool child_exiting(pid_t child);

/* Kills it, and returns whether it is certain within that time that it can send nothing more. */
bool child_silence(pid_t child, const struct watch *watch, int64_t patience_ns);

/* False if it has not ended within that time. `status` is waitpid()'s. */
bool child_reap(pid_t child, int64_t patience_ns, int *status);
