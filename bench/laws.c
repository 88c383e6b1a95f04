#include "bench/laws.h"

#include "base/core/random.h"

#include <math.h>

#define FAST_POLE 0.25F
#define POL_GAIN 0.3F
#define POL_LEAK 0.2F
#define POL_DELAY 1.5
#define POL_FEEDBACK 0.2 /* at most; the frames take no notice of the mirror, so this is a loop */

#define PAST_SHARE 0.3F

const char *const laws_names[BENCH_LAWS] = {"integrator", "modal", "iir", "pol", "predict"};

#define TAPS 3 /* of each mode's one section */

/* The modes are the reflection I - 2 v v', with v of random signs. The loop sees a full matrix, yet
 * here it takes one pass, and is its own inverse. */
static double axis_at(const struct workload *workload, size_t i)
{
    double length = sqrt((double)workload_actuators(workload));
    return (random_bits(&(struct random){i + 1}) >> 32 & 1 ? 1 : -1) / length;
}

static void reflect(const struct workload *workload, double *vector)
{
    double along = 0;
    for (size_t i = 0; i < workload_actuators(workload); i++)
        along += axis_at(workload, i) * vector[i];
    for (size_t i = 0; i < workload_actuators(workload); i++)
        vector[i] -= 2 * along * axis_at(workload, i);
}

static const float *make_modes(struct workload *workload)
{
    size_t count = workload_actuators(workload);
    float *modes = workload_own(workload, count * count, sizeof *modes);
    float *axis = workload_own(workload, count, sizeof *axis);
    for (size_t i = 0; axis && i < count; i++)
        axis[i] = (float)axis_at(workload, i);
    for (size_t row = 0; modes && axis && row < count; row++) {
        for (size_t column = 0; column < count; column++)
            modes[row * count + column] = -2 * axis[row] * axis[column];
        modes[row * count + row] += 1;
    }
    return axis ? modes : NULL;
}

static const float *make_list(struct workload *workload, double low, double high)
{
    const float *list = NULL;
    workload_make_up(workload, &list, workload_actuators(workload), low, high);
    return list;
}

/* With poles alone, so that a step can be checked from the commands and one frame. */
static bool make_filter(struct workload *workload, double scale, bool has_slow_pole)
{
    int count = (int)workload_actuators(workload);
    float *values = workload_own(workload, (size_t)count * 2 * TAPS, sizeof *values);
    struct random random = {1};
    for (int mode = 0; values && mode < count; mode++) {
        float *b = values + (size_t)mode * 2 * TAPS, *a = b + TAPS;
        float slow = has_slow_pole ? (float)random_uniform(&random, 0.4, 0.6) : 0;
        b[0] = (float)(scale * random_uniform(&random, 0.8, 1));
        a[0] = 1;
        a[1] = -(slow + FAST_POLE);
        a[2] = slow * FAST_POLE;
    }
    workload->spec.law.filter = (struct law_filter){values, count, 1, TAPS};
    return values;
}

static bool make_modal(struct workload *workload)
{
    struct law_spec *law = &workload->spec.law;
    double flat = 0;
    for (size_t i = 0; i < workload_actuators(workload); i++)
        flat = fmax(flat, fabsf(workload->spec.shapes[LOOP_FLAT][i]));
    law->mode_leaks = make_list(workload, 0.4, 0.6);
    law->mode_limits = make_list(workload, flat / 2, 2 * flat);
    return law->mode_leaks && law->mode_limits;
}

/* Each slope sees one actuator. */
static bool make_interaction(struct workload *workload)
{
    struct loop_spec *spec = &workload->spec;
    size_t slopes = workload_slopes(workload), actuators = workload_actuators(workload);
    double gain = spec->settings.gain;
    float *interaction = workload_own(workload, slopes * actuators, sizeof *interaction);
    for (size_t i = 0; interaction && i < slopes; i++)
        interaction[i * actuators + i % actuators] =
            (float)(POL_FEEDBACK / (gain * workload->worst_row));
    spec->law.interaction = interaction;
    spec->law.has_delay = true;
    spec->law.delay = POL_DELAY;
    return interaction;
}

/* The filter carries the matrix's units, since this gain has none. */
static bool make_pol(struct workload *workload)
{
    bool made = make_interaction(workload) &&
                make_filter(workload, workload->spec.settings.gain / POL_GAIN, false);
    workload->spec.settings.gain = POL_GAIN;
    workload->spec.settings.leak = POL_LEAK;
    return made;
}

/* All matrices are multiplied in full. So that a step can be checked from two commands, only the
 * first two are not 0: they pass the first half of the actuators' past on to the second half. */
static bool make_prediction(struct workload *workload)
{
    struct loop_spec *spec = &workload->spec;
    size_t count = workload_actuators(workload), half = count / 2;
    float *past = workload_own(workload, PREDICTION_USUAL_FRAMES * count * count, sizeof *past);
    float *filter = workload_own(workload, 2, sizeof *filter);
    spec->law = (struct law_spec){LAW_POL, .filter = {filter, 1, 1, 1},
                                  .prediction = {past, PREDICTION_USUAL_FRAMES, (int)count}};
    if (!past || !filter || !make_interaction(workload))
        return false;
    for (size_t i = 0; i < half; i++) {
        past[(half + i) * count + i] = PAST_SHARE;
        past[(count + half + i) * count + i] = -PAST_SHARE;
    }
    filter[0] = (float)spec->settings.gain;
    filter[1] = 1;
    spec->settings.gain = 1;
    spec->settings.leak = 0;
    return true;
}

bool laws_apply(struct workload *workload, const struct workload *plain, int kind,
                struct error *error)
{
    *workload = *plain;
    workload->owned_count = 0;
    workload->owned_map = NULL;
    if (kind == LAW_INTEGRATOR)
        return true;
    if (kind == BENCH_PREDICT)
        return make_prediction(workload) || error_no_memory(error);
    struct law_spec *law = &workload->spec.law;
    *law = (struct law_spec){.kind = kind, .mode_count = (int)workload_actuators(workload)};
    law->modes = make_modes(workload);
    law->mode_gains = make_list(workload, 0.5, 1);
    bool made = kind == LAW_MODAL ? make_modal(workload)
                : kind == LAW_IIR ? make_filter(workload, 1, true)
                                  : make_pol(workload);
    return (made && law->modes && law->mode_gains) || error_no_memory(error);
}

void laws_open_loop(const struct workload *workload, const float *earlier, const float *before,
                    double *slopes)
{
    const float *interaction = workload->spec.law.interaction;
    size_t actuators = workload_actuators(workload);
    for (size_t i = 0; interaction && i < workload_slopes(workload); i++) {
        size_t at = i % actuators;
        double seen = (2 - POL_DELAY) * before[at] + (POL_DELAY - 1) * earlier[at];
        slopes[i] -=
            interaction[i * actuators + at] * (seen - workload->spec.shapes[LOOP_FLAT][at]);
    }
}

static double expect_lane(const struct loop_spec *spec, struct law_inputs inputs, size_t i)
{
    const struct law_spec *law = &spec->law;
    double before = inputs.before[i], product = inputs.product[i], leak = spec->settings.leak;
    if (law->kind == LAW_INTEGRATOR)
        return (1 - leak) * before - spec->settings.gain * product;
    size_t half = law->prediction.actuators / 2;
    if (half)
        return -law->filter.values[0] * product +
               (i / half == 1 ? PAST_SHARE * (inputs.before[i - half] - inputs.earlier[i - half])
                              : 0);
    double gain = (double)spec->settings.gain * law->mode_gains[i];
    if (law->kind == LAW_MODAL) {
        double limit = law->mode_limits[i];
        return (1.0 - law->mode_leaks[i]) * fmin(fmax(before, -limit), limit) - gain * product;
    }
    const float *b = law->filter.values + i * 2 * TAPS, *a = b + TAPS;
    if (law->kind == LAW_IIR)
        return -a[1] * before - a[2] * inputs.earlier[i] - gain * b[0] * product;
    double pole = 1 - gain - leak, filtered_before = (pole * inputs.earlier[i] - before) / gain;
    return pole * before - gain * (b[0] * product - a[1] * filtered_before);
}

void laws_expect(const struct workload *workload, struct law_inputs inputs)
{
    bool modal = workload->spec.law.modes;
    if (modal) {
        reflect(workload, inputs.earlier);
        reflect(workload, inputs.before);
        reflect(workload, inputs.product);
    }
    for (size_t i = 0; i < workload_actuators(workload); i++)
        inputs.product[i] = expect_lane(&workload->spec, inputs, i);
    if (modal)
        reflect(workload, inputs.product);
}
