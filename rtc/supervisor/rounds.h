/* The work of one of the supervisor's threads: which of its tasks steps when. */
#pragma once

#include "rtc/supervisor/probe_size.h"
#include "rtc/supervisor/tasks.h"
#include "rtc/supervisor/trial.h"
#include "rtc/supervisor/window.h"

#define SHARED_THREAD MOST_TASKS /* the others have their task's place in the table */

/* Revisions are the store's, indices the ring's, and places the history's. */
struct task_run {
    bool on, yielded;
    uint64_t on_since;      /* the revision that named it */
    uint64_t working_since; /* that of its first step since the loop closed, or 0 */
    uint64_t due;           /* the index of its next step */
    enum state due_in;      /* the loop's state when that was set */
    uint64_t fresh;         /* the first place that it has not had */
    void *state;
    uint64_t state_since; /* a revision */
    struct trial trial;
    bool taken_back;
    int retries;  /* that a task which chases has made at once, in a row */
    int setbacks; /* changes in a row that were taken back */
};

/* It begins zeroed, but for the first two. */
struct rounds {
    struct store *store;
    int thread;
    struct snapshot *snapshot;
    uint64_t chosen_at; /* the revision of supervisor.tasks that `runs` follow */
    struct task_run runs[MOST_TASKS];
    struct window window;
    struct probe_scale probe_scale;
    struct history_look look; /* the last */
    uint64_t closed_since;    /* the revision at which it was first seen correcting, or 0 */
};

static inline int rounds_thread_of(int task)
{
    return supervisor_tasks[task]->period_frames ? task : SHARED_THREAD;
}

/* Steps the tasks that are due. False if none is on. */
bool rounds_advance(struct rounds *rounds);

void rounds_free(struct rounds *rounds);

/* From step.c: one step, with what becomes of its changes; and the verdict on them, if it is due.
 */
void step_task(struct rounds *rounds, int task);
void step_review(struct rounds *rounds, int task);
void step_withdraw(struct rounds *rounds, int task);
void step_drop_state(struct task_run *run, int task);
