/* Each mode's gain and leak. */
#include "rtc/parameters/method.h"
#include "rtc/supervisor/tasks/tuning.h"

#include <math.h>

static bool step(const struct task_input *input, struct task_result *result, struct error *error)
{
    const struct snapshot *snapshot = input->snapshot;
    struct tuning_request request = tuning_request_of(snapshot);
    bool predicts = request.law.kind == LAW_POL && request.law.filter.values &&
                    !task_key_is_users(snapshot, "control.filter");
    request.margin_db = predicts ? TUNING_PREDICTOR_MARGIN_DB : TUNING_MARGIN_DB;
    request.gains = true;
    request.leaks =
        !task_key_is_users(snapshot, "control.mode_leaks") && !tuning_awaits_optical_gain(input);
    struct tuning tuning = {0};
    bool done = tuning_check_series(input->series, error) &&
                tuning_make(&tuning, &request, input->series, error);
    if (done && tuning_is_worth_using(&tuning)) {
        task_change_array(result, "control.mode_gains", &tuning.mode_gains);
        task_change_array(result, "control.mode_leaks", &tuning.mode_leaks);
    }
    task_report(result, "%s: a residual of %.3g rms against %.3g; %d modes at the margin",
                result->count ? "new gains" : "no better gains", sqrt(tuning.power_tuned),
                sqrt(tuning.power_now), tuning.at_margin);
    tuning_free(&tuning);
    return done;
}

const struct task task_gains = {
    .name = "gains",
    .reads = tuning_keys,
    .writes = (const char *const[]){"control.mode_gains", "control.mode_leaks", NULL},
    .undoes = (const char *const[]){"control.gain", "control.leak", NULL},
    .suits = method_is_plain,
    .period = 1,
    .states = TASK_STATE(STATE_CLOSED),
    .needs_frames = TUNING_LEAST_FRAMES,
    .step = step,
};
