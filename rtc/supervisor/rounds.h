/* The supervisor's work: which task steps when, and what becomes of its changes. For one thread. */
#pragma once

#include "rtc/supervisor/tasks.h"
#include "rtc/supervisor/window.h"

/* Revisions are the store's, and indices the ring's. */
struct task_run {
    bool on, yielded;
    uint64_t on_since;      /* the revision that named it */
    uint64_t working_since; /* that of its first step since the loop closed, or 0 */
    uint64_t due;           /* the index of its next step */
};

/* It begins zeroed, but for the store. */
struct rounds {
    struct store *store;
    struct snapshot *snapshot;
    uint64_t chosen_at; /* the revision of supervisor.tasks that `runs` follow */
    struct task_run runs[MOST_TASKS];
    struct window window;

    struct loop_status loop; /* at the last look */
    uint64_t frames;         /* in the ring then */
    uint64_t closed_since;   /* the revision at which it was first seen correcting, or 0 */
};

/* Reads what is new, and steps the tasks that are due. False if no task is on. */
bool rounds_advance(struct rounds *rounds);

void rounds_free(struct rounds *rounds);
