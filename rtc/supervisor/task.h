/* A task of the supervisor: one file in tasks/, and one row in tasks.c. docs/supervisor.md has the
 * recipe. A task touches neither the store nor the loop; it only says what it would change. */
#pragma once

#include "ao/control/series.h"
#include "rtc/parameters/store.h"

#define TASK_MOST_KEYS 32 /* in each of a task's lists */
#define TASK_MOST_CHANGES 8
#define TASK_TEXT_BYTES 256
#define TASK_STATE(state) (1U << (state))

/* The latest frames of a loop that is well. */
struct task_telemetry {
    const struct series *series; /* on the modes; NULL unless the task `needs_frames` */
};

/* It begins zeroed, and the supervisor releases it. */
struct task_result {
    struct change changes[TASK_MOST_CHANGES];
    struct array arrays[TASK_MOST_CHANGES];
    size_t count;
    json_t *sky;                /* new values for the status's `sky`, or NULL */
    bool waits;                 /* for something that it lacks */
    char text[TASK_TEXT_BYTES]; /* what it found, or why it waits */
};

/* The lists of keys end with NULL, and may be NULL. */
struct task {
    const char *name;
    const char *const *reads;  /* its changes are dropped if one has changed during the step */
    const char *const *writes; /* it gives way to a user who sets one */
    const char *const *undoes; /* likewise: its next change would cancel the user's */
    int period;                /* in rounds */
    unsigned states;           /* the TASK_STATEs of the loop in which it works */
    int needs_frames;          /* so many counted ones in the series, or 0 */

    /* May take long. If it fails, nothing changes. */
    bool (*step)(struct snapshot *snapshot, const struct task_telemetry *telemetry,
                 struct task_result *result, struct error *error);
};

/* Takes the array over, and leaves it zeroed. One without values changes nothing. */
void task_change_array(struct task_result *result, const char *key, struct array *array);
void task_change_text(struct task_result *result, const char *key, const char *text); /* static */

/* Both return true, for a step to end with. */
bool task_report(struct task_result *result, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
bool task_wait(struct task_result *result, const char *reason);

void task_result_free(struct task_result *result);

/* Whether the key's value is a user's own, rather than none, a calibration set's or a task's. */
bool task_key_is_users(const struct snapshot *snapshot, const char *key);

bool task_lists(const char *const *keys, const char *key);
