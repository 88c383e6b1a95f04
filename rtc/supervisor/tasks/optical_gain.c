/* Each mode's optical gain, from the sensor's answer to the probe. */
#include "ao/control/optical_gain.h"

#include "ao/control/stability.h"
#include "rtc/parameters/laws.h"
#include "rtc/parameters/method.h"
#include "rtc/supervisor/task.h"

#include <math.h>

#define KEY "control.optical_gains"
#define LEAST_GAIN 0.15F
#define MOST_GAIN 4.0F
#define MOST_FALL 0.5F      /* in one step, since it raises the loop's gain */
#define SATURATED_FALL 0.8F /* from MOST_FALL down, where a loop that rings loses its hold */
#define MOST_ERROR 0.15     /* as a part of the mean gain */
#define LEAST_CHANGE 0.04   /* rms, as a part of the gains in use */
#define FIRST_CHANGE 0.08   /* from none, since the law then needs the modes */
#define LEAST_HEADROOM 1.1  /* of an integrator's gain */

/* A gain that was raised by hand to make up for the optics is too high once they are undone. */
static bool check_true_gains(const struct setup *setup, struct error *error)
{
    struct law_spec law = laws_spec(setup);
    struct gains gains = gains_of(setup);
    double gain = gains.gain * (law.kind == LAW_POL ? 1 : LEAST_HEADROOM);
    for (int mode = 0; mode < (law_uses_modes(&law) ? law.mode_count : 1); mode++)
        if (!stability_of_mode(&law, mode, gain, gains.leak))
            return error_input(error,
                               "the loop would ring with the optical gains undone; lower "
                               "control.gain (%g), or add the task `gains`",
                               gains.gain);
    return true;
}

/* Brings the gains within bounds. Returns the rms of their change, as a part of those in use. */
static double limit(const struct array *gains, const float *in_use)
{
    double squares = 0;
    for (size_t i = 0; i < array_count(gains); i++) {
        float old = in_use ? in_use[i] : 1;
        float least = fmaxf(MOST_FALL * old, fminf(SATURATED_FALL * old, MOST_FALL));
        gains->values[i] = fminf(fmaxf(gains->values[i], fmaxf(LEAST_GAIN, least)), MOST_GAIN);
        squares += pow(gains->values[i] / old - 1, 2);
    }
    return sqrt(squares / (double)array_count(gains));
}

static bool use(const struct setup *setup, struct optical_gains *found, struct task_result *result,
                struct error *error)
{
    if (found->mean + 3 * found->error < LEAST_GAIN / 2)
        return task_wait(result, "the sensor hardly sees the probe: a gain of %.2f", found->mean);
    if (!(found->error < MOST_ERROR * found->mean))
        return task_wait(result, "it is unsure: %.2f +- %.2f; raise supervisor.probe_nm",
                         found->mean, found->error);
    const float *in_use = setup->arrays[PARAMETER_OPTICAL_GAINS].values;
    double change = limit(&found->gains, in_use);
    bool changes =
        change > fmax(in_use ? LEAST_CHANGE : FIRST_CHANGE, 1.5 * found->error / found->mean);
    result->sky = json_pack("{sf}", "optical_gain", found->mean);
    if (changes && !in_use && !check_true_gains(setup, error))
        return task_wait(result, "%s", error->text);
    if (changes)
        task_change_array(result, KEY, &found->gains);
    return task_report(result, "%s: a mean of %.2f, each to %.2f, from %d frames",
                       changes ? "new gains" : "the gains hold", found->mean, found->error,
                       found->frames);
}

static bool step(const struct task_input *input, struct task_result *result, struct error *error)
{
    int frames = optical_gain_frames(input->series);
    result->probe = true;
    if (frames < OPTICAL_GAIN_LEAST_FRAMES)
        return task_wait_for_frames(result, frames, OPTICAL_GAIN_LEAST_FRAMES);
    struct optical_gains found;
    bool done = optical_gain_measure(&found, input->series, error) &&
                use(&input->snapshot->setup, &found, result, error);
    array_free(&found.gains);
    return done;
}

static bool check(const struct config *config, struct error *error)
{
    return config_text(config, "control.interaction") ||
           error_input(error, "control.interaction is not set; run `aortc calibrate interaction`");
}

const struct task task_optical_gain = {
    .name = "optical-gain",
    .writes = (const char *const[]){KEY, NULL},
    .check = check,
    .suits = method_is_plain,
    .period = 1,
    .states = TASK_STATE(STATE_CLOSED),
    .needs_frames = 1,
    .withdraws = KEY,
    .step = step,
};
