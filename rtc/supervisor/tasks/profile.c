/* The layers, r0, the winds and the noise, from the loop's own slopes. Under minimum variance it
 * makes the matrix anew as they change. */
#include "ao/estimate/seeing.h"
#include "ao/tomography/minimum_variance.h"
#include "ao/tomography/profiler.h"
#include "base/core/json.h"
#include "base/core/log.h"
#include "rtc/parameters/method.h"
#include "rtc/supervisor/task.h"
#include "rtc/supervisor/task_model.h"
#include "rtc/supervisor/tasks/profile_request.h"

#define NEEDS (MODEL_NEEDS_DIAMETER | MODEL_NEEDS_STROKE)
#define LEAST_FRAMES 900
#define RAW_FRAMES 1024
#define CHANGED_SKY 0.1    /* as turbulence_difference() has it */
#define CHANGED_NOISE 0.25 /* in its logarithm */
#define MORE_FRAMES 1.9    /* times as many give a fit that is worth a new matrix */

struct learning {
    struct profiler profiler;
    uint64_t stamp; /* of the model that it is for */
    bool begun, misdirected;

    /* What the matrix in use was made from; no frames if it is not this task's. */
    struct turbulence used;
    double used_noise, expected_m2;
    int used_frames;
    uint64_t used_revision;
};

static bool check(const struct config *config, struct error *error)
{
    return task_model_check(config, NEEDS, error);
}

static void release(void *state)
{
    profiler_free(&((struct learning *)state)->profiler);
}

static bool follow_model(struct learning *state, const struct task_input *input,
                         const struct system_model *model, struct error *error)
{
    if (state->begun && state->stamp == task_model_stamp(model))
        return true;
    const struct config *config = input->snapshot->setup.config;
    const struct array *layers = snapshot_array(input->snapshot, "atmosphere.layers", error);
    struct turbulence prior = {config_number(config, "atmosphere.r0_m"),
                               .outer_scale_m = config_number(config, "atmosphere.outer_scale_m")};
    if (!layers)
        return false;
    turbulence_read_layers(&prior, layers, 0); /* its winds are to be measured */
    release(state);
    *state = (struct learning){.stamp = task_model_stamp(model)};
    return (state->begun = profiler_begin(&state->profiler, model, &prior, true, error));
}

/* The mean of the logarithms, which a few dark boxes do not decide. */
static double typical_noise(const struct matrix *noise)
{
    double sum = 0;
    for (int i = 0; i < noise->columns; i++)
        sum += log(fmin(fmax(noise->values[i], 1e-12), 1e3));
    return sum / noise->columns;
}

static bool is_outdated(const struct learning *state, const struct task_input *input,
                        const struct turbulence *turbulence)
{
    const struct survey *survey = &state->profiler.survey;
    return input->taken_back || survey->count > MORE_FRAMES * state->used_frames ||
           profile_request_changed(input->snapshot, state->used_revision) ||
           fabs(typical_noise(&survey->noise) - state->used_noise) > CHANGED_NOISE ||
           turbulence_difference(turbulence, &state->used) > CHANGED_SKY;
}

static bool rebuild(struct learning *state, const struct task_input *input,
                    const struct system_model *model, const struct profile *profile,
                    struct task_result *result, struct error *error)
{
    struct snapshot *snapshot = input->snapshot;
    bool predicts = config_text(snapshot->setup.config, "control.prediction");
    const struct turbulence *turbulence = predicts ? &profile->by_wind : &profile->by_height;
    if (!is_outdated(state, input, turbulence))
        return true;
    struct profile_request parts = {0};
    struct minimum_variance made = {0};
    struct minimum_variance_request request = {model, turbulence,
                                               .noise = state->profiler.survey.noise.values};
    bool done = profile_request_fill(&request, &parts, snapshot, error) &&
                minimum_variance_make(&made, &request, error);
    if (done) {
        task_change_array(result, "control.matrix", &made.control);
        task_change_array(result, "control.prediction", &made.prediction);
        task_change_array(result, "control.filter", &made.filter);
        task_change_number(result, "control.gain", made.gain);
        state->used = *turbulence;
        state->expected_m2 = error_budget_total(&made.budget);
        state->used_noise = typical_noise(&state->profiler.survey.noise);
        state->used_frames = state->profiler.survey.count;
        state->used_revision = snapshot->revision;
    }
    minimum_variance_free(&made);
    array_free(&parts.slaves);
    return done;
}

/* A row for each height; or, where the heights are only assumed, for each wind. */
static json_t *describe(const struct profile *profile, double rate_hz)
{
    struct turbulence shown = profile->by_wind;
    if (profile->resolved)
        turbulence_merge(&shown);
    json_t *rows = json_array(), *wind = NULL;
    double most = 0, r0_m = shown.r0_m;
    for (int i = 0; i < shown.count; i++) {
        double row[4];
        size_t count = turbulence_write_layer(row, &shown.layers[i], rate_hz);
        json_array_append_new(rows, json_from_numbers(row, count));
        if (row[1] > most) {
            json_decref(wind);
            wind = count == 4 ? json_from_numbers(row + 2, 2) : NULL;
            most = row[1];
        }
    }
    return json_pack("{soso?sfsf}", "layers", rows, "wind_m_s", wind, "r0_m", r0_m, "seeing_arcsec",
                     seeing_arcsec(r0_m));
}

/* What the matrix in use should leave, with the Strehl after Marechal. */
static void add_residual(json_t *sky, double variance_m2, const struct config *config)
{
    double rms_nm = 1e9 * sqrt(variance_m2);
    double phase = 2 * M_PI * rms_nm / config_number(config, "target.wavelength_nm");
    json_object_update_new(
        sky, json_pack("{sfsf}", "residual_nm", rms_nm, "strehl", exp(-phase * phase)));
}

static bool judge(struct learning *state, const struct task_input *input,
                  const struct system_model *model, struct task_result *result, struct error *error)
{
    const struct snapshot *snapshot = input->snapshot;
    struct profile profile;
    if (!profiler_fit(&profile, &state->profiler, true, error))
        return false;
    if (profile.still)
        return task_wait(result, "the sensors see no turbulence");
    if (profile.asterism.found && !state->misdirected)
        log_warning("%s", asterism_describe(&profile.asterism).text);
    if ((state->misdirected = profile.asterism.found)) {
        result->sky = json_pack("{sn}", "layers");
        return task_wait(result, "%s", asterism_describe(&profile.asterism).text);
    }
    result->sky = describe(&profile, input->rate_hz);
    bool builds = method_uses_the_model(snapshot->setup.config) &&
                  !task_key_is_users(snapshot, "control.matrix");
    if (builds && !rebuild(state, input, model, &profile, result, error))
        return false;
    if (builds)
        add_residual(result->sky, state->expected_m2, snapshot->setup.config);
    return task_report(result, "r0 = %.3g m in %zu layers%s; %s", profile.by_height.r0_m,
                       json_array_size(json_object_get(result->sky, "layers")),
                       profile.resolved ? "" : ", whose heights these stars cannot tell",
                       result->count ? "a new matrix"
                       : builds      ? "the matrix still suits"
                                     : "the matrix is not of minimum variance, and stays");
}

/* Of its figures, only the layers outlive the closed loop. */
static bool step(const struct task_input *input, struct task_result *result, struct error *error)
{
    struct learning *state = input->state;
    struct survey *survey = &state->profiler.survey;
    if (input->loop->state != STATE_CLOSED) {
        result->sky = json_pack("{sO}", "layers", json_object_get(input->sky, "layers"));
        return task_wait(result, "the state is %s", state_name(input->loop->state));
    }
    struct system_model *model = task_model(input->snapshot, NEEDS, error);
    const struct array *interaction;
    bool done =
        model && (interaction = snapshot_array(input->snapshot, "control.interaction", error)) &&
        follow_model(state, input, model, error) &&
        survey_add(survey, input->frames, interaction, error) &&
        (survey->count < LEAST_FRAMES ? task_wait_for_frames(result, survey->count, LEAST_FRAMES)
                                      : judge(state, input, model, result, error));
    task_model_release(model);
    return done;
}

const struct task task_profile = {
    .name = "profile",
    .reads = (const char *const[]){"control.interaction", "control.method", "control.law",
                                   "control.delay", "target.directions", NULL},
    .writes = (const char *const[]){"control.matrix", "control.prediction", "control.filter",
                                    "control.gain", NULL},
    .undoes = (const char *const[]){"control.gain", NULL},
    .basis = (const char *const[]){"control.interaction", "atmosphere.layers",
                                   "atmosphere.outer_scale_m", NULL},
    .suits = method_uses_the_model,
    .check = check,
    .period = 2,
    .states = ~0U,
    .keeps_changes = true, /* the best matrix for the target does not leave the least slopes */
    .shares_keys = true,
    .raw_frames = RAW_FRAMES,
    .state_bytes = sizeof(struct learning),
    .release = release,
    .step = step,
};
