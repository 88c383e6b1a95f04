/* `aortc calibrate control --method minimum-variance` */
#include "ao/control/delay.h"
#include "ao/tomography/far_response.h"
#include "base/files/control_method.h"
#include "base/os/free_memory.h"
#include "base/os/interrupt.h"
#include "tools/calibrate/control_lasers.h"
#include "tools/calibrate/control_law.h"
#include "tools/calibrate/control_options.h"
#include "tools/calibrate/control_sky.h"
#include "tools/calibrate/model.h"

#include <string.h>

#define NM2 1e18 /* to a square metre */

static bool show_progress(void *run, double fraction, struct error *error)
{
    calibrate_progress(run, 0.3 + 0.7 * fraction);
    return interrupt_check(error);
}

static bool read_request(struct minimum_variance_request *request, struct array *directions,
                         const struct calibration *run, struct error *error)
{
    struct lasers lasers = {0};
    bool done = control_sky_read(directions, run, "target", "directions", error) &&
                calibrate_get_number(run, "control", "", "delay", &request->delay, error) &&
                control_lasers_read(&lasers, run, error);
    memcpy(request->ignores_focus, lasers.ignores_focus, sizeof lasers.ignores_focus);
    if (done && isnan(request->delay))
        return error_input(error, "control.delay is not known; run `aortc calibrate latency`");
    request->delay = delay_of_loop(request->delay);
    return done;
}

/* The cleared matrix is as good as the measured one for every other use, so it takes its place. */
static bool save(struct calibration *run, const struct minimum_variance *result,
                 const struct control_sky *sky, const struct array *interaction,
                 struct error *error)
{
    const struct control_options *options = run->settings;
    char path[PATH_MAX];
    if (!calibrate_get_file(run, "control", "", "interaction", path, error))
        return false;
    const struct array_card snr = {
        CARD_SNR, "as it was measured",
        .number =
            calibration_card_number(options->interaction ? options->interaction : path, CARD_SNR)};
    const struct calibrate_file cleared = {CALIBRATION_INTERACTION, "", interaction, &snr,
                                           !isnan(snr.number)};
    const struct array_card cards[] = {
        {CARD_METHOD, "of the matrix", .text = control_methods[CONTROL_MINIMUM_VARIANCE]},
        {"R0", "[m] at 500 nm", .number = sky->turbulence.r0_m},
        {"LAYERS", "where they came from", .text = sky->layers_from},
        {"EXPECTED", "[nm2] residual", .number = NM2 * error_budget_total(&result->budget)},
        {CARD_MASK, "actuators left alone on request", .text = options->mask ? options->mask : ""},
    };
    return control_law_save_minimum_variance(
        run, result,
        (struct calibrate_file){CALIBRATION_CONTROL, "", &result->control, cards, COUNT_OF(cards)},
        cleared, error);
}

static void report(struct calibration *run, const struct minimum_variance *result,
                   const struct control_sky *sky)
{
    const struct error_budget *budget = &result->budget;
    double total = NM2 * error_budget_total(budget);
    json_t *layers = json_array();
    for (int i = 0; i < sky->turbulence.count; i++) {
        double row[4];
        size_t count = turbulence_write_layer(row, &sky->turbulence.layers[i], sky->rate_hz);
        json_array_append_new(layers, json_from_numbers(row, count));
    }
    calibrate_report(
        run, "",
        json_pack("{sssfsisfsosssfs{sfsfsfsfsf}}", "method",
                  control_methods[CONTROL_MINIMUM_VARIANCE], "gain", result->gain, "past_frames",
                  (int)result->prediction.shape[0], "r0_m", sky->turbulence.r0_m, "layers", layers,
                  "layers_from", sky->layers_from, "residual_nm", sqrt(total), "expected_nm2",
                  "total", total, "fitting", NM2 * budget->fitting, "tomography",
                  NM2 * budget->tomography, "noise", NM2 * budget->noise, "delay",
                  NM2 * budget->delay),
        "minimum variance for r0 = %.3g m and %d %s layers; the law is pol, %swith a gain of %.2g\n"
        "  it should leave %.0f nm rms, or %.0f nm^2: fitting %.0f, tomography and aliasing %.0f, "
        "noise %.0f, delay %.0f",
        sky->turbulence.r0_m, sky->turbulence.count, sky->layers_from,
        result->prediction.values ? "predicting, " : "", result->gain, sqrt(total), total,
        NM2 * budget->fitting, NM2 * budget->tomography, NM2 * budget->noise, NM2 * budget->delay);
}

bool control_minimum_variance_run(struct calibration *run, const struct array *interaction,
                                  struct error *error)
{
    const struct control_options *options = run->settings;
    struct system_model model = {0};
    struct array directions = {0};
    struct control_sky sky = {0};
    struct minimum_variance result = {0};
    struct minimum_variance_request request = {&model,
                                               &sky.turbulence,
                                               &directions,
                                               .masked = options->masked,
                                               .slaves = options->request.slaves,
                                               .delay = NAN,
                                               .past_frames = options->past_frames,
                                               .memory_bytes = free_memory(),
                                               .progress = show_progress,
                                               .context = run};
    bool done = read_request(&request, &directions, run, error) &&
                calibrate_fit_model(run, interaction, &model, error) &&
                model_check(&model, MODEL_NEEDS_DIAMETER | MODEL_NEEDS_STROKE, error) &&
                minimum_variance_check(&request, error);
    if (done)
        far_response_clear(interaction, &model);
    done = done && control_sky_find(&sky, run, &model, interaction, request.delay, error);
    request.noise = sky.profiler.survey.noise.values;
    done = done && minimum_variance_make(&result, &request, error) &&
           save(run, &result, &sky, interaction, error);
    if (done)
        report(run, &result, &sky);
    minimum_variance_free(&result);
    profiler_free(&sky.profiler);
    array_free(&directions);
    model_free(&model);
    return done;
}
