#include "rtc/parameters/gains.h"

#include "ao/control/stability.h"
#include "rtc/parameters/laws.h"

static double largest_of(const struct array *array, double otherwise)
{
    double largest = array->values ? 0 : otherwise;
    for (size_t i = 0; array->values && i < array_count(array); i++)
        largest = GREATER(largest, array->values[i]);
    return largest;
}

double gains_largest_leak(const struct setup *setup, double leak)
{
    return largest_of(&setup->arrays[PARAMETER_MODE_LEAKS], leak);
}

double gains_largest_of_modes(const struct setup *setup)
{
    return largest_of(&setup->arrays[PARAMETER_MODE_GAINS], 1);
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
    gains.leak = gains_largest_leak(setup, gains.leak);
    return config_integer(setup->config, "control.law") != LAW_POL ||
           gains.gain * gains.mode_gain + gains.leak < 2 ||
           error_input(error,
                       "the pol law is unstable unless control.gain (%g) x the largest of "
                       "control.mode_gains (%g) + control.leak, or the largest of "
                       "control.mode_leaks (%g), is below 2; lower one of them",
                       gains.gain, gains.mode_gain, gains.leak);
}

bool gains_check_change(const struct setup *now, const struct setup *next, struct error *error)
{
    struct law_spec old = laws_spec(now), coming = laws_spec(next);
    struct gains before = gains_of(now), after = gains_of(next);
    int modes = law_uses_modes(&coming) ? coming.mode_count : 1;
    for (int mode = 0; coming.has_delay && mode < modes; mode++)
        if (!stability_of_mode(&coming, mode, after.gain, after.leak) &&
            stability_of_mode(&old, mode < old.mode_count ? mode : 0, before.gain, before.leak))
            return error_runtime(error, "mode %d would be unstable with a delay of %.2f frames",
                                 mode, coming.delay);
    return true;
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

/* Only the mode of the highest gain is tried, since every status asks. */
static bool exceeds_theory(const struct setup *setup, struct error *warning)
{
    struct law_spec law = laws_spec(setup);
    struct gains gains = gains_of(setup);
    int mode = 0;
    while (law.mode_gains && law.mode_gains[mode] < gains.mode_gain)
        mode++;
    if (!law.has_delay || law.actuator_gains ||
        stability_of_mode(&law, mode, gains.gain, gains.leak))
        return false;
    if (law.kind == LAW_INTEGRATOR && !law_uses_modes(&law))
        error_format(
            warning, ERROR_INPUT,
            "control.gain is %g, but with a delay of %.2f frames the loop is unstable from "
            "%.2f; lower it to about half of that",
            gains.gain, law.delay, stability_integrator_limit(law.delay, gains.leak));
    else
        error_format(warning, ERROR_INPUT,
                     "control.gain is %g, but with a delay of %.2f frames the %s law is then "
                     "unstable; lower it, or run `aortc tune`",
                     gains.gain, law.delay, law_names[law.kind]);
    return true;
}

/* A tuning brings mode leaks without the user's having named them. */
static bool leak_is_overruled(const struct setup *setup, struct error *warning)
{
    if (!config_text(setup->config, "control.mode_leaks") ||
        config_stamp(setup->config, "control.leak").revision <=
            config_stamp(setup->config, "control.mode_leaks").revision)
        return false;
    error_format(
        warning, ERROR_INPUT,
        "control.leak was changed, but the modes leak by control.mode_leaks; to use it for "
        "them too, run `aortc ctl set control.mode_leaks \"\"`");
    return true;
}

bool gains_are_risky(const struct setup *setup, struct error *warning)
{
    return !gains_check(setup, gains_of(setup), warning) || exceeds_tuning(setup, warning) ||
           exceeds_theory(setup, warning) || leak_is_overruled(setup, warning);
}
