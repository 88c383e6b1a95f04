#include "ao/control/law_spec.h"

#include "base/core/common.h"

#include <float.h>
#include <math.h>

#define MOST_GAIN 1000
#define DEEPEST_DB 80
#define VIBRATION_DB 30

const char *const law_names[LAW_KINDS] = {"integrator", "modal", "iir", "pol"};

struct law_filter law_filter_of(const struct array *array)
{
    if (!array->values)
        return (struct law_filter){0};
    const size_t *end = array->shape + array->rank;
    return (struct law_filter){array->values, array->rank > 2 ? (int)end[-3] : 1,
                               array->rank > 1 ? (int)end[-2] : 1, (int)(end[-1] / 2)};
}

bool law_check_filter(const struct array *array, struct error *error)
{
    struct law_filter shape = law_filter_of(array);
    if (shape.taps > 0 && shape.taps <= LAW_MAX_TAPS && shape.sections <= LAW_MAX_SECTIONS &&
        array_count(array) == (size_t)shape.count * shape.sections * 2 * shape.taps)
        return true;
    return error_input(error,
                       "its shape is %s, but (sections, 2 x taps) is needed, or (modes, sections, "
                       "2 x taps), with at most %d sections and %d taps; a row is b, then a",
                       array_shape_text(array->rank, array->shape).text, LAW_MAX_SECTIONS,
                       LAW_MAX_TAPS);
}

struct law_vibrations law_vibrations_of(const struct array *array)
{
    if (!array->values)
        return (struct law_vibrations){0};
    size_t columns = array->shape[array->rank - 1];
    return (struct law_vibrations){array->values, (int)(array_count(array) / columns),
                                   (int)columns - 1};
}

struct law_prediction law_prediction_of(const struct array *array)
{
    if (!array->values)
        return (struct law_prediction){0};
    return (struct law_prediction){array->values, array->rank > 2 ? (int)array->shape[0] : 1,
                                   (int)array->shape[array->rank - 1]};
}

bool law_check_prediction(const struct array *array, struct error *error)
{
    bool filled = array->rank > 1 && array_count(array) > 0;
    struct law_prediction all = filled ? law_prediction_of(array) : (struct law_prediction){0};
    if (filled && all.frames <= PREDICTION_MOST_FRAMES &&
        array_count(array) == (size_t)all.frames * all.actuators * all.actuators)
        return true;
    return error_input(
        error,
        "its shape is %s, but (frames, actuators, actuators) is needed, with at most "
        "%d frames",
        array_shape_text(array->rank, array->shape).text, PREDICTION_MOST_FRAMES);
}

static double widest_notch(double frequency, double rate)
{
    return LESSER(frequency, rate / 2 - frequency) / 2;
}

static bool overlap(struct law_notch a, struct law_notch b)
{
    return fabs(a.frequency_hz - b.frequency_hz) < (a.width_hz + b.width_hz) / 2;
}

static struct law_notch stated_notch(struct law_vibrations all, int row, int mode, double rate)
{
    const float *values = all.values + (size_t)row * (1 + all.modes);
    return (struct law_notch){rate * values[0], rate * values[1 + mode], VIBRATION_DB};
}

static bool check_vibration(struct law_vibrations all, int row, int mode, struct error *error)
{
    struct law_notch notch = stated_notch(all, row, mode, 1);
    double widest = widest_notch(notch.frequency_hz, 1);
    if (!(notch.frequency_hz >= 0 && notch.frequency_hz < 0.5))
        return error_input(error, "%g is not between 0 and 0.5 cycles for each frame",
                           notch.frequency_hz);
    if (!(notch.width_hz >= 0 && notch.width_hz <= widest))
        return error_input(error, "mode %d has a width of %g; give 0 to %g", mode, notch.width_hz,
                           widest);
    for (int before = 0; notch.width_hz && before < row; before++) {
        struct law_notch other = stated_notch(all, before, mode, 1);
        if (other.width_hz && overlap(notch, other))
            return error_input(error, "in mode %d it overlaps row %d; narrow or join them", mode,
                               before);
    }
    return true;
}

bool law_check_vibrations(const struct array *array, struct error *error)
{
    bool filled = array->rank > 0 && array->rank <= 2 && array_count(array) > 0;
    struct law_vibrations all = filled ? law_vibrations_of(array) : (struct law_vibrations){0};
    if (all.modes < 1 || all.rows > LAW_MAX_VIBRATIONS)
        return error_input(error,
                           "its shape is %s, but (lines, 1 + modes) is needed, with at most %d "
                           "lines; a row is a frequency, then each mode's width",
                           array_shape_text(array->rank, array->shape).text, LAW_MAX_VIBRATIONS);
    for (int row = 0; row < all.rows; row++)
        for (int mode = 0; mode < all.modes; mode++)
            if (!check_vibration(all, row, mode, error))
                return error_prefix(error, "row %d (counting from 0): ", row);
    return true;
}

struct law_notch law_vibration_notch(const struct law_spec *spec, int row, int mode)
{
    struct law_notch notch = stated_notch(spec->vibrations, row, mode, law_rate(spec));
    for (int i = 0; i < spec->notch_count; i++)
        if (overlap(notch, spec->notches[i]))
            notch.width_hz = 0;
    return notch;
}

struct law_spec law_of_mode(const struct law_spec *spec, int mode)
{
    struct law_spec alone = *spec;
    if (law_filters_each_mode(spec)) {
        alone.filter.values += (size_t)mode * spec->filter.sections * 2 * spec->filter.taps;
        alone.filter.count = 1;
    }
    for (int row = 0; row < spec->vibrations.rows; row++) {
        struct law_notch notch = law_vibration_notch(spec, row, mode);
        if (notch.width_hz)
            alone.notches[alone.notch_count++] = notch;
    }
    alone.vibrations = (struct law_vibrations){0};
    alone.mode_gains = alone.optical_gains = alone.mode_leaks = NULL;
    return alone;
}

const char *law_lack(const struct law_spec *spec)
{
    if (law_uses_modes(spec) && !spec->modes)
        return "the law needs control.modes; run `aortc calibrate control`, or set it";
    if (spec->kind == LAW_POL && !spec->interaction)
        return "the law needs control.interaction; run `aortc calibrate interaction`, or set it";
    if ((spec->kind == LAW_POL || spec->notch_count || spec->vibrations.values) && !spec->has_delay)
        return "the law needs control.delay; run `aortc calibrate latency`, or set it";
    return NULL;
}

static bool check_use(const struct law_spec *spec, const char **key, struct error *error)
{
    bool filters = spec->kind == LAW_IIR || spec->kind == LAW_POL, modal = spec->kind == LAW_MODAL;
    const struct {
        const char *key;
        bool given, used;
        const char *users;
    } uses[] = {
        {"control.actuator_gains", spec->actuator_gains, spec->kind != LAW_POL,
         "integrator, modal or iir"},
        {"control.actuator_leaks", spec->actuator_leaks, !filters, "integrator or modal"},
        {"control.actuator_limits", spec->actuator_limits, !filters, "integrator or modal"},
        {"control.mode_limits", spec->mode_limits, modal, "modal"},
        {"control.filter", spec->filter.values, filters, "iir or pol"},
        {"control.prediction", spec->prediction.values, spec->kind == LAW_POL, "pol"},
        {"control.numerator", spec->numerator.taps, filters, "iir or pol"},
        {"control.denominator", spec->denominator.taps, filters, "iir or pol"},
        {"control.proportional", spec->proportional != 0, spec->kind == LAW_IIR, "iir"},
        {"control.lead", spec->lead_zero_hz != 0, filters, "iir or pol"},
        {"control.notches", spec->notch_count, filters, "iir or pol"},
    };
    for (size_t i = 0; i < COUNT_OF(uses); i++)
        if (uses[i].given && !uses[i].used) {
            *key = uses[i].key;
            return error_input(error,
                               "the %s law does not use it; leave it out, or set "
                               "control.law = %s",
                               law_names[spec->kind], uses[i].users);
        }
    return true;
}

static bool check_company(const struct law_spec *spec, const char **key, struct error *error)
{
    *key = "control.proportional";
    if (spec->proportional != 0 &&
        (spec->filter.values || spec->numerator.taps || spec->denominator.taps))
        return error_input(error, "the proportional gain belongs to the built-in integrator, which "
                                  "a filter replaces; keep one of the two");
    *key = "control.actuator_gains";
    if (spec->actuator_gains && law_filters_each_mode(spec))
        return error_input(error, "actuator gains would mix the modes of a filter for each mode; "
                                  "use control.mode_gains");
    return true;
}

static bool check_values(const struct law_spec *spec, int actuators, const char **key,
                         struct error *error)
{
    const struct {
        const char *key, *unit;
        const float *values;
        int count;
        float least, most;
    } lists[] = {
        {"control.actuator_gains", "actuator", spec->actuator_gains, actuators, 0, MOST_GAIN},
        {"control.actuator_leaks", "actuator", spec->actuator_leaks, actuators, 0, 1},
        {"control.actuator_limits", "actuator", spec->actuator_limits, actuators, 0, FLT_MAX},
        {"control.mode_gains", "mode", spec->mode_gains, spec->mode_count, 0, MOST_GAIN},
        {"control.optical_gains", "mode", spec->optical_gains, spec->mode_count,
         LAW_LEAST_OPTICAL_GAIN, MOST_GAIN},
        {"control.mode_leaks", "mode", spec->mode_leaks, spec->mode_count, 0, 1},
        {"control.mode_limits", "mode", spec->mode_limits, spec->mode_count, 0, FLT_MAX},
    };
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (int i = 0; lists[list].values && i < lists[list].count; i++) {
            float value = lists[list].values[i];
            *key = lists[list].key;
            if (!(value >= lists[list].least && value <= lists[list].most))
                return error_input(error, "%s %d (counting from 0) has %g; give %g to %g",
                                   lists[list].unit, i, value, lists[list].least, lists[list].most);
        }
    *key = "control.prediction";
    return !spec->prediction.values || spec->prediction.actuators == actuators ||
           error_input(error, "it is for %d actuators, and there are %d",
                       spec->prediction.actuators, actuators);
}

static bool check_frequency(const struct law_spec *spec, double hz, struct error *error)
{
    if (spec->frame_rate_hz == 0)
        return error_input(error, "frequencies need control.frame_rate; give the camera's rate");
    return (hz > 0 && hz < spec->frame_rate_hz / 2) ||
           error_input(error, "%g Hz is not between 0 and half of control.frame_rate, %g Hz", hz,
                       spec->frame_rate_hz / 2);
}

static bool check_notch(const struct law_spec *spec, int index, struct error *error)
{
    struct law_notch notch = spec->notches[index];
    if (!check_frequency(spec, notch.frequency_hz, error))
        return false;
    double widest = widest_notch(notch.frequency_hz, spec->frame_rate_hz);
    if (!(notch.width_hz > 0 && notch.width_hz <= widest))
        return error_input(error, "the notch at %g Hz is %g Hz wide; give more than 0, up to %g",
                           notch.frequency_hz, notch.width_hz, widest);
    if (!(notch.depth_db > 0 && notch.depth_db <= DEEPEST_DB))
        return error_input(error, "the notch at %g Hz is %g dB deep; give more than 0, up to %d",
                           notch.frequency_hz, notch.depth_db, DEEPEST_DB);
    for (const struct law_notch *other = spec->notches; other < spec->notches + index; other++)
        if (overlap(*other, notch))
            return error_input(error, "the notches at %g and %g Hz overlap; narrow or join them",
                               other->frequency_hz, notch.frequency_hz);
    return true;
}

static bool check_frequencies(const struct law_spec *spec, const char **key, struct error *error)
{
    *key = "control.lead";
    if (spec->lead_zero_hz != 0 && (!check_frequency(spec, spec->lead_zero_hz, error) ||
                                    !check_frequency(spec, spec->lead_pole_hz, error)))
        return false;
    *key = "control.notches";
    for (int i = 0; i < spec->notch_count; i++)
        if (!check_notch(spec, i, error))
            return false;
    return true;
}

bool law_check(const struct law_spec *spec, int actuators, const char **key, struct error *error)
{
    return check_use(spec, key, error) && check_company(spec, key, error) &&
           check_values(spec, actuators, key, error) && check_frequencies(spec, key, error);
}
