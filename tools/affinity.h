/* Keeps a client out of the loop's way. Whatever the system refuses is left as it was. */
#pragma once

#include <jansson.h>
#include <sched.h>

/* Moves the whole process off the cores that the status names, and off their siblings, as far as
 * that leaves it any. Returns the cores that it has then. */
cpu_set_t affinity_leave_cores(const json_t *status);

/* Of the whole process. `policy` is one that needs no privilege, such as SCHED_BATCH. */
void affinity_lower_priority(int policy);
