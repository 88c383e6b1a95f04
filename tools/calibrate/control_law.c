#include "tools/calibrate/control_law.h"

#include "ao/control/law_spec.h"
#include "ao/control/stability.h"
#include "base/core/json.h"
#include "base/files/control_method.h"

#include <string.h>

static bool stage_drop(struct calibration *run, enum calibration_kind kind, json_t *values,
                       struct error *error)
{
    return calibrate_stage(run, (struct calibrate_file){.kind = kind}, values, error);
}

static bool put_into_use(struct calibration *run, bool staged, json_t *values, struct error *error)
{
    bool done = staged && (client_succeeded(client_update(run->client, values, error)) ||
                           error_prefix(error, "the matrix is saved but not in use: "));
    json_decref(values);
    return done;
}

/* Gains by mode would confine the correction to the modes of least squares. */
bool control_law_save_minimum_variance(struct calibration *run,
                                       const struct minimum_variance *result,
                                       struct calibrate_file control,
                                       const struct calibrate_file interaction, struct error *error)
{
    const struct calibrate_file filter = {CALIBRATION_FILTER, .array = &result->filter};
    const struct calibrate_file prediction = {CALIBRATION_PREDICTION, .array = &result->prediction};
    json_t *values =
        json_pack("{ssssssso}", "control.method", control_methods[CONTROL_MINIMUM_VARIANCE],
                  "control.law", law_names[LAW_POL], "control.leak", "0", "control.gain",
                  json_sprintf("%.3g", result->gain));
    bool staged = stage_drop(run, CALIBRATION_MODE_GAINS, values, error) &&
                  stage_drop(run, CALIBRATION_MODE_LEAKS, values, error) &&
                  calibrate_write_number(run, CALIBRATION_GAIN, "", result->gain, error) &&
                  calibrate_stage(run, filter, values, error) &&
                  calibrate_stage(run, prediction, values, error) &&
                  calibrate_stage(run, interaction, values, error) &&
                  calibrate_stage(run, control, values, error);
    return put_into_use(run, staged, values, error);
}

/* The service brings the configured law back. */
static bool leave_the_model(struct calibration *run, struct calibrate_file control,
                            struct error *error)
{
    char path[PATH_MAX];
    double delay = 0, gain = 0;
    json_t *values = json_pack("{ss}", "control.method", control_methods[CONTROL_LEAST_SQUARES]);
    bool staged =
        calibrate_get_number(run, "control", "", "delay", &delay, error) &&
        calibrate_path(run, calibration_roles[CALIBRATION_GAIN].name, "", ".fits", path, error) &&
        stage_drop(run, CALIBRATION_FILTER, values, error) &&
        stage_drop(run, CALIBRATION_PREDICTION, values, error) &&
        calibrate_stage(run, control, values, error);
    gain = stability_usual_gain(delay, 0);
    return put_into_use(run, staged, values, error) &&
           calibrate_offer_number(run, CALIBRATION_GAIN, "", &gain, error) &&
           calibrate_find(run, CALIBRATION_CONTROL, "", path, error) &&
           !json_object_set_new(calibrate_results(run, ""), "file", json_from_text(path));
}

bool control_law_save_least_squares(struct calibration *run, struct calibrate_file control,
                                    struct error *error)
{
    char method[PATH_MAX];
    if (!calibrate_get_file(run, "control", "", "method", method, error))
        return false;
    if (strcmp(method, control_methods[CONTROL_MINIMUM_VARIANCE]) == 0)
        return leave_the_model(run, control, error);
    return calibrate_drop(run, CALIBRATION_FILTER, "", error) &&
           calibrate_drop(run, CALIBRATION_PREDICTION, "", error) &&
           calibrate_save(run, control, error);
}
