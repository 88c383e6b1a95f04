/* A predictor for each mode. It moves the loop to `pol`, once that would do better. */
#include "rtc/parameters/method.h"
#include "rtc/supervisor/tasks/tuning.h"

#include <math.h>

#define LEAST_FRAMES 400

/* Of the sensor's gain, that may be lost. Beyond it the open-loop motion is mostly the mirror's
 * own, and a predictor of that undoes the leaks. */
#define MOST_LOST_TO_BEGIN 0.45
#define MOST_LOST_TO_GO_ON 0.6

static bool step(const struct task_input *input, struct task_result *result, struct error *error)
{
    const struct snapshot *snapshot = input->snapshot;
    if (task_key_is_users(snapshot, "control.filter"))
        return task_wait(result, "control.filter is a filter of your own");
    if (!config_text(snapshot->setup.config, "control.interaction"))
        return task_wait(result,
                         "control.interaction is not set; run `aortc calibrate interaction`");
    if (tuning_awaits_optical_gain(input))
        return task_wait(result, "the optical gain is not yet known");
    struct tuning_request request = tuning_request_of(snapshot);
    double lost = tuning_lost_gain(&request.law, input->series->open.rows);
    bool predicts = request.law.filter.values;
    if (lost > (predicts ? MOST_LOST_TO_GO_ON : MOST_LOST_TO_BEGIN)) {
        if (predicts)
            task_change_text(result, "control.filter", "");
        return task_wait(result, "the sensor is too far from linear, with a gain of %.2f",
                         1 - lost);
    }
    request.margin_db = TUNING_PREDICTOR_MARGIN_DB;
    request.taps = TUNING_TAPS;
    struct tuning tuning = {0};
    bool done = tuning_check_series(input->series, error) &&
                tuning_make(&tuning, &request, input->series, error);
    if (done && tuning_is_worth_using(&tuning)) {
        task_change_array(result, "control.filter", &tuning.filter);
        if (request.law.kind != LAW_POL)
            task_change_text(result, "control.law", law_names[LAW_POL]);
    }
    task_report(result, "%s: a residual of %.3g rms against %.3g; %d modes predicted",
                result->count ? "a new predictor" : "no better predictor", sqrt(tuning.power_tuned),
                sqrt(tuning.power_now), tuning.predicted);
    tuning_free(&tuning);
    return done;
}

const struct task task_predictor = {
    .name = "predictor",
    .reads = tuning_keys,
    .writes = (const char *const[]){"control.filter", "control.law", NULL},
    .undoes = (const char *const[]){"control.gain", "control.mode_gains", NULL},
    .withdraws = "control.filter",
    .suits = method_is_plain,
    .period = 2,
    .states = TASK_STATE(STATE_CLOSED),
    .is_wary = true,   /* a predictor rings with a mirror a fifth of a pitch out of place */
    .after_hold = 160, /* later than `registration` */
    .needs_frames = LEAST_FRAMES,
    .step = step,
};
