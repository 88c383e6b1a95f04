#include "rtc/parameters/gains.h"

#include "ao/control/transfer_function.h"

#include <string.h>

double gains_largest_of_modes(const struct setup *setup)
{
    const struct array *gains = &setup->arrays[PARAMETER_MODE_GAINS];
    double largest = gains->values ? 0 : 1;
    for (size_t i = 0; gains->values && i < array_count(gains); i++)
        largest = GREATER(largest, gains->values[i]);
    return largest;
}

struct gains gains_of(const struct setup *setup)
{
    return (struct gains){config_number(setup->config, "control.gain"),
                          config_number(setup->config, "control.leak"),
                          gains_largest_of_modes(setup)};
}

/* The optics may make up for an integrator's gain, but not for the pole of pol's own state. */
bool gains_check(const struct setup *setup, struct gains gains, struct error *error)
{
    return config_integer(setup->config, "control.law") != LAW_POL ||
           gains.gain * gains.mode_gain + gains.leak < 2 ||
           error_input(error,
                       "the pol law is unstable unless control.gain (%g) x the largest of "
                       "control.mode_gains (%g) + control.leak (%g) is below 2; lower one of them",
                       gains.gain, gains.mode_gain, gains.leak);
}

/* Tuned gains are multiples of control.gain, so a higher one eats their margin of stability. */
static bool exceeds_tuning(const struct setup *setup, struct error *warning)
{
    double gain = config_number(setup->config, "control.gain");
    if (!(setup->tuned_gain > 0 && gain > 1.001 * setup->tuned_gain))
        return false;
    error_format(warning, ERROR_INPUT,
                 "control.mode_gains was tuned for control.gain = %g, so at %g the loop may be "
                 "unstable; lower it, or run `aortc tune` again",
                 setup->tuned_gain, gain);
    return true;
}

static bool exceeds_theory(const struct config *config, struct error *warning)
{
    if (strcmp(config_text(config, "control.law"), "integrator") != 0 ||
        !config_given(config, "control.delay") || config_text(config, "control.mode_gains") ||
        config_text(config, "control.actuator_gains"))
        return false;
    double gain = config_number(config, "control.gain");
    double delay = config_number(config, "control.delay");
    double largest = integrator_largest_gain(delay, config_number(config, "control.leak"));
    if (gain < largest)
        return false;
    error_format(warning, ERROR_INPUT,
                 "control.gain is %g, but with a delay of %.2f frames the loop is unstable from "
                 "%.2f; lower it to about half of that",
                 gain, delay, largest);
    return true;
}

bool gains_are_risky(const struct setup *setup, struct error *warning)
{
    return !gains_check(setup, gains_of(setup), warning) || exceeds_tuning(setup, warning) ||
           exceeds_theory(setup->config, warning);
}
