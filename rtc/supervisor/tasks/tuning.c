#include "rtc/supervisor/tasks/tuning.h"

#include "rtc/parameters/laws.h"
#include "rtc/parameters/optical_gains.h"

#define MUST_SAVE 0.005   /* of the mean square */
#define MOST_AWAITED 1000 /* frames */

const char *const tuning_keys[] = {
    "control.law",        "control.gain",           "control.leak",           "control.mode_gains",
    "control.mode_leaks", "control.actuator_gains", "control.actuator_leaks", "control.filter",
    "control.numerator",  "control.denominator",    "control.proportional",   "control.lead",
    "control.notches",    "control.vibrations",     "control.frame_rate",     NULL};

struct tuning_request tuning_request_of(const struct snapshot *snapshot)
{
    const struct setup *setup = &snapshot->setup;
    return (struct tuning_request){laws_spec(setup), config_number(setup->config, "control.gain"),
                                   config_number(setup->config, "control.leak"),
                                   .keeps_zeros = true,
                                   .has_offsets = optical_gains_scale_offsets(setup)};
}

bool tuning_awaits_optical_gain(const struct task_input *input)
{
    return input->series->probed_until && series_counted(input->series) < MOST_AWAITED &&
           !json_is_number(json_object_get(input->sky, "optical_gain"));
}

bool tuning_is_worth_using(const struct tuning *tuning)
{
    return tuning->unsafe_tuned < tuning->unsafe_now ||
           (tuning->unsafe_tuned == tuning->unsafe_now &&
            tuning->power_tuned < (1 - MUST_SAVE) * tuning->power_now);
}
