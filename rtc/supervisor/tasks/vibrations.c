/* A notch for each vibration, in the modes that it shakes. */
#include "ao/control/vibrations.h"
#include "ao/control/lines.h"
#include "rtc/parameters/method.h"
#include "rtc/supervisor/tasks/tuning.h"

#include <math.h>

static json_t *list_in_hz(const struct vibration_plan *plan, double rate_hz)
{
    json_t *list = rate_hz > 0 ? json_array() : json_null();
    for (int i = 0; rate_hz > 0 && i < plan->count; i++)
        json_array_append_new(list, json_real(round(100 * rate_hz * plan->frequencies[i]) / 100));
    return list;
}

static bool step(const struct task_input *input, struct task_result *result, struct error *error)
{
    if (task_key_is_users(input->snapshot, "control.vibrations"))
        return task_wait(result, "control.vibrations is your own");
    if (!lines_count_spectra(input->series))
        return task_wait(result, "it needs %d frames since the last gap", LINES_FRAMES);
    struct tuning_request request = tuning_request_of(input->snapshot);
    struct vibration_plan plan = {0};
    int period = config_integer(input->snapshot->setup.config, "supervisor.period");
    bool done = vibrations_plan(&plan, &request, input->series, period, error);
    if (plan.differs && plan.table.values)
        task_change_array(result, "control.vibrations", &plan.table);
    else if (plan.differs)
        task_change_text(result, "control.vibrations", "");
    array_free(&plan.table);
    result->sky = json_pack("{so}", "vibrations_hz", list_in_hz(&plan, input->rate_hz));
    return done && task_report(result, "lines rejected: %d; left for want of a stable notch: %d",
                               plan.count, plan.unsafe);
}

const struct task task_vibrations = {
    .name = "vibrations",
    .reads = tuning_keys,
    .writes = (const char *const[]){"control.vibrations", NULL},
    .suits = method_is_plain,
    .period = 1,
    .states = TASK_STATE(STATE_CLOSED),
    .keeps_changes = true, /* a line that grows would pass for harm done by its notch */
    .needs_frames = LINES_FRAMES,
    .step = step,
};
