/* A task's change is on trial for some frames, and is taken back if the loop is worse for it. */
#pragma once

#include "rtc/supervisor/history.h"

/* It begins zeroed. */
struct trial {
    struct snapshot *before; /* NULL while nothing is on trial */
    const char *keys[TASK_MOST_CHANGES + 1];
    uint64_t revision;        /* that made the change */
    struct history_look look; /* just after it */
    int stage;                /* how many spans it has passed */
    double limits[2];         /* of the slopes' power over each; NaN if not known */
};

enum verdict { VERDICT_NOT_YET, VERDICT_KEEP, VERDICT_TAKE_BACK };

/* No frame before the place `unchanged` has seen the change, and all from `look` on have. */
void trial_begin(struct trial *trial, const struct task *task, const struct task_result *result,
                 struct snapshot *before, uint64_t revision, uint64_t unchanged,
                 const struct history_look *look);

/* Whether the task must wait before it changes anything more. */
static inline bool trial_is_early(const struct trial *trial)
{
    return trial->before && trial->stage == 0;
}

enum verdict trial_judge(struct trial *trial, const struct history_look *look);

/* Whether the slopes' power has just shot up, as when the loop begins to ring. */
bool trial_sees_surge(const struct history_look *look);

/* In one update. It fails if one of the keys has changed since, or others have so that it would
 * ring. */
bool trial_take_back(const struct trial *trial, struct store *store, struct error *error);

void trial_end(struct trial *trial);
