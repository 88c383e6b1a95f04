/* `aortc run` with a table of tasks that misbehave, in place of the product's. */
#include "base/core/log.h"
#include "rtc/supervisor/tasks.h"
#include "tools/commands.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define STEP(name)                                                                                 \
    static bool name(__attribute__((unused)) const struct task_input *input,                       \
                     __attribute__((unused)) struct task_result *result,                           \
                     __attribute__((unused)) struct error *error)
#define TASK(function, ...)                                                                        \
    &(const struct task)                                                                           \
    {                                                                                              \
#function, (const char *const[]){"control.gain", NULL },                                   \
                                         (const char *const[]){__VA_ARGS__, NULL },                \
                                                               .period = 1,                        \
                                                               .states = TASK_STATE(STATE_CLOSED), \
                                                               .step = (function)                  \
    }

/* Within OpenBLAS, whose destructor takes its memory away. */
STEP(hang)
{
    struct matrix square = {0}, sum = {0};
    while (square.values ||
           (matrix_zeros(&square, 300, 300, error) && matrix_zeros(&sum, 300, 300, error)))
        matrix_add_product(&sum, 1, &square, AS_IS, &square, AS_IS);
    return false;
}

STEP(crash)
{
    abort();
}

STEP(fail)
{
    task_change_text(result, "control.leak", "0.5");
    return error_runtime(error, "on purpose");
}

STEP(stray)
{
    task_change_text(result, "control.leak", "0.5");
    return true;
}

/* It says by one file that it has its snapshot, and each step uses up another to go on. */
STEP(slow)
{
    mkdir("begun", 0700);
    while (unlink("go") != 0)
        usleep(1000);
    task_change_text(result, "control.leak", "0.5");
    result->sky = json_pack("{sf}", "strehl", 0.25);
    return true;
}

/* With no gain a residual is not corrected, and with 1.5 a loop with any lag rings. */
STEP(harm)
{
    if (access("go", F_OK) == 0 && !input->taken_back)
        task_change_number(result, "control.gain", 0);
    return true;
}

STEP(ring)
{
    task_change_number(result, "control.leak", 0.02);
    task_change_number(result, "control.gain", unlink("go") == 0 ? 0.45 : 1.5);
    return true;
}

STEP(count)
{
    int *steps = input->state;
    return task_report(result, "%d", ++*steps);
}

static const struct task quick = {.name = "quick",
                                  .period_frames = 1,
                                  .states = TASK_STATE(STATE_CLOSED),
                                  .state_bytes = sizeof(int),
                                  .step = count};

const struct task *const supervisor_tasks[MOST_TASKS + 1] = {
    TASK(hang, NULL),
    TASK(crash, NULL),
    TASK(fail, "control.leak"),
    TASK(stray, NULL),
    TASK(slow, "control.leak"),
    TASK(harm, "control.gain"),
    TASK(ring, "control.gain", "control.leak"),
    &quick};

int main(int argc, char **argv)
{
    struct error error = {.kind = ERROR_RUNTIME};
    if (command_run(argc - 1, argv + 1, &error))
        return 0;
    if (*error.text)
        log_error("%s", error.text);
    return error.kind;
}
