/* Another command of this same program, run beside the benchmark. */
#pragma once

#include "base/core/error.h"

#include <stdio.h>
#include <sys/types.h>

struct child {
    pid_t process; /* or 0 */
    FILE *output;  /* both of its streams */
};

/* It gets the signal `ending` when the benchmark ends, even if that is killed. */
bool child_spawn(struct child *child, const char *const *arguments, int ending,
                 struct error *error);

/* Sends the signal, and waits. Takes a zeroed one. */
void child_dismiss(struct child *child, int ending);
