/* What the guardian and the loop's process have in common. Each has its own copy of this
 * structure, made by fork(). */
#pragma once

#include "rtc/service/handover.h"

/* The loop process tells each as it begins, in this order, as one byte on the link. */
enum phase {
    PHASE_STARTING,
    PHASE_PLANNED, /* the loop runs and the plan is whole; the loop process waits for an answer */
    PHASE_SERVING, /* from here the mirror can be driven */
    PHASE_PARKING,
    PHASE_CLOSING,  /* the real-time threads are ending */
    PHASE_RELEASED, /* the mirror is safe and the socket given up, perhaps to a new service */
};

struct loop_process {
    struct instance_lock instance;
    struct handover *handover;
    int lock_count;
    int mirror_locks[MAX_MIRRORS]; /* open in both, so they last as long as either */
    int link;                      /* this process's end of a socket pair */
};

/* From here on, in both processes, no signal from a terminal or a plain `kill` stops or ends the
 * process; it asks for an orderly stop, which interrupt_came() shows, or is ignored. */
void loop_process_catch_signals(void);

/* Gives up this process's hold on the mirrors. */
void loop_process_unlock(const struct loop_process *process);

/* The loop process's side. */
bool loop_process_tell(const struct loop_process *process, enum phase phase);

/* Once the plan is filled in. Returns when the guardian has its copy. */
bool loop_process_hand_over(const struct loop_process *process, struct error *error);
