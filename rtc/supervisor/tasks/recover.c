/* Tells how the loop fares through lost light. The loop itself acts (rtc/loop/recovery.h), so that
 * nothing comes between a user's request and its own, and no slow step holds it up. */
#include "rtc/supervisor/task.h"

static bool check(const struct config *config, struct error *error)
{
    return config_number(config, "trip.light_fraction") > 0 ||
           config_number(config, "trip.min_light") > 0 ||
           error_input(error, "trip.light_fraction is 0, so the light is not judged");
}

static bool step(const struct task_input *input, struct task_result *result, struct error *error)
{
    const struct loop_status *loop = input->loop;
    if (loop->state == STATE_FAULT)
        return error_input(error, "a fault (%s) is yours to reset", loop->cause);
    if (loop->state != STATE_CLOSED && !loop->recovery)
        return error_input(error, "the state is %s, and it closes only what lost light has held",
                           state_name(loop->state));
    return task_report(result, "closings after lost light: %llu",
                       (unsigned long long)loop->recoveries);
}

const struct task task_recover = {
    .name = "recover",
    .check = check,
    .period = 1,
    .states = ~0U,
    .works_in_doubt = true,
    .step = step,
};
