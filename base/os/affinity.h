/* Keeps ordinary threads out of the loop's way. Whatever the system refuses is left as it was. */
#pragma once

#include <jansson.h>
#include <sched.h>

struct thread_list {
    int count;
    pid_t ids[CPU_SETSIZE];
};

/* Those of this process. */
void affinity_list_threads(struct thread_list *threads);

/* The cores that the process had at the first call, less those that a service's status names and
 * their siblings, as far as that leaves any. */
cpu_set_t affinity_spare_cores(const json_t *status);

/* `policy` is one that needs no privilege, such as SCHED_BATCH. */
void affinity_move_thread(pid_t thread, const cpu_set_t *cores);
void affinity_lower_thread(pid_t thread, int policy);

/* The same for the whole process. The first returns the spare cores. */
cpu_set_t affinity_leave_cores(const json_t *status);
void affinity_lower_priority(int policy);
