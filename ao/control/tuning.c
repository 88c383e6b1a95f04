#include "ao/control/tuning.h"

#include "ao/control/best_gain.h"
#include "ao/control/predictor.h"
#include "base/core/common.h"
#include "base/core/parallel.h"

#include <math.h>
#include <stdlib.h>

#define LEAST_LEAK 0.001 /* of a mode that is seen in full */
#define MOST_LEAK 0.1
#define WELL_SEEN 0.5    /* of a command */
#define SATURATED 0.01   /* of the actuators, on average */
#define PART_MODES 25    /* that one thread takes at a time */
#define MOST_FACTOR 1000 /* in control.mode_gains */

#define HARMLESS_LOSS 0.3    /* of the sensor's gain */
#define SATURATION_LEAK 0.65 /* of the last mode, over the gain lost beyond that */
#define COARSEST 0.02        /* of that, for the first modes */

/* Slope offsets go on pushing at a cliff, where the air would not. So a smaller loss of gain then
 * counts, and every mode but the tilts must leak. */
#define HARMLESS_WITH_OFFSETS 0.15
#define LEAK_WITH_OFFSETS 0.025
#define TILTS 2

struct job {
    const struct tuning_request *request;
    const struct series *series;
    struct law_spec tuned; /* the law to come, before any new predictor */
    bool chooses_leaks, saturated;
    double margin;
    double lost; /* of the sensor's gain, on average */
};

/* Under `iir`, actuator gains would mix modes that have loops of their own. */
static bool may_choose_leaks(const struct law_spec *law)
{
    return !law_has_own_pole(law) && !law->actuator_leaks &&
           !(law->kind == LAW_IIR && law->actuator_gains);
}

bool tuning_check_gain(double gain, struct error *error)
{
    return gain > 0 ||
           error_input(error, "control.gain is 0, and it multiplies every mode's; raise it");
}

bool tuning_check_series(const struct series *series, struct error *error)
{
    if (series_counted(series) < TUNING_LEAST_FRAMES)
        return error_runtime(
            error, "only %d frames were in closed loop and clear of the %d gaps, and %d are needed",
            series_counted(series), series->gaps, TUNING_LEAST_FRAMES);
    return series_has_power(series) || error_runtime(error, "every slope was 0");
}

struct mode_setting tuning_setting_of(const struct tuning_request *request, int mode)
{
    const struct law_spec *law = &request->law;
    return (struct mode_setting){request->gain * (law->mode_gains ? law->mode_gains[mode] : 1),
                                 law->mode_leaks ? law->mode_leaks[mode] : request->leak};
}

static double lost_gain(const struct law_spec *law, int mode)
{
    return law->optical_gains ? fmax(1 - law->optical_gains[mode], 0) : 0;
}

double tuning_lost_gain(const struct law_spec *law, int modes)
{
    double sum = 0;
    for (int mode = 0; mode < modes; mode++)
        sum += lost_gain(law, mode);
    return sum / modes;
}

struct mode_loop tuning_loop_of(const struct tuning_request *request, const struct law_spec *law,
                                const struct series *series, int mode)
{
    return (struct mode_loop){.law = law_of_mode(law, mode),
                              .series = series_of_mode(series, mode),
                              .delay = series->delay,
                              .reach = fmax(series->model->reaches.values[mode], 0),
                              .notch_gain = law_shares_notches(law) ? request->gain : 0,
                              .lost = lost_gain(law, mode)};
}

/* A sensor that has lost gain is far from linear. At a cliff in the wavefront it loses its hold,
 * and the cliff grows unless a leak wears it down. The modes come in order of spatial frequency,
 * and the fine ones, which make cliffs, have the least to correct. */
static double leak_for_saturation(const struct job *job, int mode)
{
    double fineness = fmax((mode + 1.0) / job->series->open.rows, COARSEST);
    if (job->request->has_offsets && job->lost > HARMLESS_WITH_OFFSETS)
        return fmax(SATURATION_LEAK * (job->lost - HARMLESS_WITH_OFFSETS) * fineness,
                    mode < TILTS ? 0 : LEAK_WITH_OFFSETS);
    return SATURATION_LEAK * fmax(job->lost - HARMLESS_LOSS, 0) * fineness;
}

/* Only the leak bounds what a mode gathers beyond the sensor's sight: gain / leak times its error.
 * So one that is badly seen gets more, and none gets less while the mirror is short of stroke. */
static struct gain_search search_for(const struct job *job, const struct mode_loop *loop,
                                     struct mode_setting now, double needed)
{
    if (!job->chooses_leaks)
        return (struct gain_search){.start = now};
    double usual = job->request->leak;
    double least = LEAST_LEAK / fmax(loop->reach * loop->reach, LEAST_LEAK / MOST_LEAK);
    if (job->saturated || loop->reach < WELL_SEEN)
        usual = least = fmax(least, usual);
    return (struct gain_search){{now.gain, fmax(usual, needed)}, fmax(least, needed), MOST_LEAK};
}

static bool choose_setting(struct tuning *tuning, const struct job *job,
                           const struct mode_loop *loop, double needed_leak,
                           struct mode_setting *setting, struct trial_outcome *outcome,
                           struct error *error)
{
    struct best_gain best;
    if (!best_gain_find(loop, search_for(job, loop, *setting, needed_leak), &best, error))
        return false;
    if (best.found && best.setting.gain <= MOST_FACTOR * job->request->gain) {
        *setting = best.setting;
        *outcome = (struct trial_outcome){best.power, true};
        tuning->largest = fmax(tuning->largest, best.largest);
        tuning->at_margin += best.setting.gain >= best.largest;
    } else if (best.found) {
        return error_input(error, "control.gain is too low for mode gains to make up; raise it");
    }
    return true;
}

/* `now` is the mode's loop as it runs, and `loop` as it is to be. */
static bool tune_loop(struct tuning *tuning, const struct job *job, int mode,
                      const struct mode_loop *now, const struct mode_loop *loop,
                      struct error *error)
{
    const struct tuning_request *request = job->request;
    struct mode_setting setting = tuning_setting_of(request, mode);
    bool off = request->keeps_zeros && setting.gain == 0;
    struct trial_outcome before;
    if (!trials_try(now, setting, NULL, &before, error))
        return false;
    double needed_leak = job->chooses_leaks ? leak_for_saturation(job, mode) : 0;
    bool too_tight = setting.leak < needed_leak / 2;
    struct predictor_outcome after = {before, false};
    if ((request->gains && !off &&
         !choose_setting(tuning, job, loop, needed_leak, &setting, &after.outcome, error)) ||
        (request->taps &&
         !predictor_fit(loop, setting, request->taps,
                        tuning->filter.values + (size_t)mode * 2 * request->taps, &after, error)))
        return false;
    if (request->gains)
        tuning->mode_gains.values[mode] = (float)(setting.gain / request->gain);
    if (job->chooses_leaks)
        tuning->mode_leaks.values[mode] = (float)setting.leak;
    double weight = job->series->model->weights.values[mode];
    tuning->predicted += after.helps;
    tuning->unsafe_now += !off && (too_tight || !before.has_margin);
    tuning->unsafe_tuned += !off && !after.outcome.has_margin;
    tuning->power_now += weight * before.power;
    tuning->power_tuned += weight * after.outcome.power;
    return true;
}

static bool tune_mode(struct tuning *tuning, const struct job *job, int mode, struct error *error)
{
    const struct tuning_request *request = job->request;
    struct mode_loop now = tuning_loop_of(request, &request->law, job->series, mode);
    struct mode_loop loop = tuning_loop_of(request, &job->tuned, job->series, mode);
    /* Where the wavefront happens to be flat, the sensor has its full gain. */
    now.margin = loop.margin = fmax(job->margin, 1 / (1 - loop.lost));
    bool keeps_filter = !request->taps, done = !keeps_filter || trials_filter_ahead(&now, error);
    loop.filtered = now.filtered;
    done = done && tune_loop(tuning, job, mode, &now, &loop, error);
    free(now.filtered);
    return done;
}

/* Its tuning has the whole one's arrays, and sums of its own. */
struct part {
    const struct job *job;
    struct tuning tuning;
    struct error error;
    bool failed;
};

static bool tune_parts(void *parts, int first, int end)
{
    for (int index = first; index < end; index++) {
        struct part *part = (struct part *)parts + index;
        int last = LESSER((index + 1) * PART_MODES, part->job->series->open.rows);
        for (int mode = index * PART_MODES; !part->failed && mode < last; mode++)
            part->failed = !tune_mode(&part->tuning, part->job, mode, &part->error);
    }
    return true;
}

static void add_part(struct tuning *tuning, const struct tuning *part)
{
    tuning->largest = fmax(tuning->largest, part->largest);
    tuning->at_margin += part->at_margin;
    tuning->predicted += part->predicted;
    tuning->unsafe_now += part->unsafe_now;
    tuning->unsafe_tuned += part->unsafe_tuned;
    tuning->power_now += part->power_now;
    tuning->power_tuned += part->power_tuned;
}

static bool tune_modes(struct tuning *tuning, const struct job *job, struct error *error)
{
    int count = DIVIDE_UP(job->series->open.rows, PART_MODES);
    struct part *parts = calloc(count, sizeof *parts);
    if (!parts)
        return error_no_memory(error);
    for (int i = 0; i < count; i++)
        parts[i] = (struct part){job, .tuning = *tuning};
    parallel_run(count, PARALLEL_PART, tune_parts, parts);
    bool done = true;
    for (int i = 0; done && i < count; i++) {
        add_part(tuning, &parts[i].tuning);
        if (!(done = !parts[i].failed))
            *error = parts[i].error;
    }
    free(parts);
    return done;
}

static bool make_array(struct array *array, struct array shape, bool wanted, struct error *error)
{
    if (!wanted)
        return true;
    *array = shape;
    array->format = PIXEL_F32;
    return (array->values = calloc(array_count(array), sizeof(float))) || error_no_memory(error);
}

/* An actuator's gain may use up that much of the margin. */
static double loudest_actuator(const struct law_spec *law, int actuators)
{
    double loudest = 1;
    for (int i = 0; law->actuator_gains && i < actuators; i++)
        loudest = fmax(loudest, law->actuator_gains[i]);
    return loudest;
}

bool tuning_make(struct tuning *tuning, const struct tuning_request *request,
                 const struct series *series, struct error *error)
{
    size_t modes = series->open.rows;
    int actuators = series->model->actuators;
    struct job job = {
        request, series, request->law, .saturated = series_clipped(series) > SATURATED,
        .margin = pow(10, request->margin_db / 20) * loudest_actuator(&request->law, actuators)};
    const char *key;
    if (!tuning_check_gain(request->gain, error))
        return false;
    job.lost = tuning_lost_gain(&request->law, (int)modes);
    if (request->taps) {
        job.tuned.kind = LAW_POL;
        job.tuned.filter = (struct law_filter){0};
        if (!law_check(&job.tuned, actuators, &key, error))
            return error_prefix(error, "%s: ", key);
    }
    job.chooses_leaks = request->gains && request->leaks && may_choose_leaks(&job.tuned);
    const struct array list = {.rank = 1, .shape = {modes}};
    const struct array sections = {.rank = 3, .shape = {modes, 1, 2 * (size_t)request->taps}};
    bool done = make_array(&tuning->mode_gains, list, request->gains, error) &&
                make_array(&tuning->mode_leaks, list, job.chooses_leaks, error) &&
                make_array(&tuning->filter, sections, request->taps, error);
    if (job.chooses_leaks)
        job.tuned.mode_leaks = tuning->mode_leaks.values;
    return done && tune_modes(tuning, &job, error);
}

void tuning_free(struct tuning *tuning)
{
    array_free(&tuning->mode_gains);
    array_free(&tuning->mode_leaks);
    array_free(&tuning->filter);
}
