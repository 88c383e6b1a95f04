/* A task of the supervisor: one file in tasks/, and one row in tasks.c. It touches neither the
 * store nor the loop; it only says what it would change. */
#pragma once

#include "ao/control/frames.h"
#include "ao/control/series.h"
#include "rtc/parameters/store.h"

#define TASK_MOST_KEYS 32 /* in each of a task's lists */
#define TASK_MOST_CHANGES 8
#define TASK_MOST_FRAMES 2048
#define TASK_TEXT_BYTES 256
#define TASK_STATE(state) (1U << (state))

/* The frames are the latest of the closed loop. They outlast a hold, and whatever tasks change. */
struct task_input {
    struct snapshot *snapshot;
    void *state;
    const struct series *series; /* on the modes; NULL unless the task `needs_frames` */
    const struct frames *frames; /* NULL unless it has `raw_frames` */
    const struct loop_status *loop;
    uint64_t index;  /* of the next frame, among all that the loop uses */
    double rate_hz;  /* control.frame_rate, or else as measured on those frames, or else 0 */
    json_t *sky;     /* the status's, to be read */
    bool taken_back; /* its last change is not in force */
};

/* It begins zeroed, and the supervisor releases it. */
struct task_result {
    struct change changes[TASK_MOST_CHANGES];
    struct array arrays[TASK_MOST_CHANGES];
    char texts[TASK_MOST_CHANGES][TASK_TEXT_BYTES];
    size_t count;
    json_t *sky;                /* new values for the status's `sky`, or NULL */
    bool probe;                 /* it wants the probe played until its next step */
    bool waits;                 /* for something that it lacks */
    char text[TASK_TEXT_BYTES]; /* what it found, or why it waits */
};

/* The lists of keys end with NULL. They, and all functions but `step`, may be NULL. */
struct task {
    const char *name;
    const char *const *reads;  /* its changes are dropped if a user has set one during the step */
    const char *const *writes; /* it gives way to a user who sets one */
    const char *const *undoes; /* likewise: its next change would cancel the user's */
    const char *const *basis;  /* its state is dropped when a user sets one, or the boxes */
    const char *withdraws;     /* a key that is emptied when the loop opens, if it has set that */

    bool (*suits)(const struct config *config); /* whether `all` includes it */

    /* Whether a key asks for it, whatever the list says. Such a task steps after each update, and
     * the loop does not close before it has. */
    bool (*implied)(const struct config *config);

    /* Says which key it lacks. While that fails it waits, and costs neither memory nor time. */
    bool (*check)(const struct config *config, struct error *error);

    int period;          /* in rounds; such tasks take turns on one thread */
    int period_frames;   /* in its place, for a task with a thread of its own */
    unsigned states;     /* the TASK_STATEs of the loop in which it works */
    bool works_in_doubt; /* of the loop's health */
    bool keeps_changes;  /* even if the residual is worse after them */
    bool shares_keys;    /* with other such tasks, each of which starts from the others' values */
    bool chases;         /* something that runs away; see step.c */
    bool is_wary;        /* it also withdraws in a hold, and when the residual surges */
    int after_hold;      /* frames from the end of one to its next step, or 0 for no rule */
    int needs_frames;    /* so many counted ones in the series, or 0 */
    int raw_frames;      /* it gets up to so many */

    size_t state_bytes;           /* zeroed at first, and kept while the task is on */
    void (*release)(void *state); /* what that holds */

    /* May take long. If it fails, nothing changes; with ERROR_INPUT it is said to wait. */
    bool (*step)(const struct task_input *input, struct task_result *result, struct error *error);
};

/* Takes the array over, and leaves it zeroed. One without values changes nothing. */
void task_change_array(struct task_result *result, const char *key, struct array *array);
void task_change_text(struct task_result *result, const char *key, const char *text);
void task_change_number(struct task_result *result, const char *key, double number);

/* Both return true, for a step to end with. */
bool task_report(struct task_result *result, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
#define task_wait(result, ...) ((result)->waits = true, task_report(result, __VA_ARGS__))

/* It waits for frames in closed loop; for those with the probe, if the result asks for that. */
bool task_wait_for_frames(struct task_result *result, int has, int needs);

void task_result_free(struct task_result *result);

/* Whether the key's value is a user's own, rather than none, a calibration set's or a task's. */
bool task_key_is_users(const struct snapshot *snapshot, const char *key);

/* Whether a user has set the key since that revision; and the first such of a list, or NULL. */
bool task_user_has_set(const struct snapshot *snapshot, const char *key, uint64_t revision);
const char *task_users_change(const struct snapshot *snapshot, const char *const *keys,
                              uint64_t revision);

bool task_lists(const char *const *keys, const char *key);
