#include "rtc/supervisor/tasks.h"

extern const struct task task_rotation, task_recover, task_vibrations, task_registration,
    task_optical_gain, task_gains, task_predictor, task_seeing, task_profile;

const struct task *const supervisor_tasks[MOST_TASKS + 1] = {
    &task_rotation, &task_recover,   &task_vibrations, &task_registration, &task_optical_gain,
    &task_gains,    &task_predictor, &task_seeing,     &task_profile,
};
