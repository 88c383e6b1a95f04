#include "tools/calibrate/control_law.h"

#include "ao/control/law_spec.h"
#include "ao/control/stability.h"
#include "base/core/json.h"
#include "base/files/control_method.h"

#include <string.h>

/* Writes the file, or takes it out of the set if it has no values, and adds its key to `values`. */
static bool stage(struct calibration *run, struct calibrate_file file, json_t *values,
                  struct error *error)
{
    char key[CALIBRATION_KEY_BYTES], path[PATH_MAX];
    bool drops = !file.array || !file.array->values;
    calibration_key(key, file.kind, "");
    if (drops ? !calibrate_path(run, calibration_roles[file.kind].name, "", ".fits", path, error)
              : !calibrate_write(run, file, error) ||
                    !calibrate_find(run, file.kind, "", path, error))
        return false;
    json_object_set_new(values, key, json_from_text(drops ? "" : path));
    return true;
}

static bool stage_gain(struct calibration *run, double gain, json_t *values, struct error *error)
{
    const struct array array = {1, {1}, &(float){(float)gain}, PIXEL_F32};
    json_object_set_new(values, "control.gain", json_sprintf("%.3g", gain));
    return calibrate_write(run, (struct calibrate_file){CALIBRATION_GAIN, .array = &array}, error);
}

static bool stage_drop(struct calibration *run, enum calibration_kind kind, json_t *values,
                       struct error *error)
{
    return stage(run, (struct calibrate_file){.kind = kind}, values, error);
}

static bool put_into_use(struct calibration *run, bool staged, json_t *values, struct error *error)
{
    json_t *reply = staged ? client_update(run->client, values, error) : NULL;
    json_decref(values);
    json_decref(reply);
    return reply || (staged && error_prefix(error, "the matrix is saved but not in use: "));
}

/* Gains by mode would confine the correction to the modes of least squares. */
bool control_law_save_model_based(struct calibration *run, const struct minimum_variance *result,
                                  struct calibrate_file control,
                                  const struct calibrate_file interaction, struct error *error)
{
    const struct calibrate_file filter = {CALIBRATION_FILTER, .array = &result->filter};
    const struct calibrate_file prediction = {CALIBRATION_PREDICTION, .array = &result->prediction};
    json_t *values =
        json_pack("{ssssss}", "control.method", control_methods[CONTROL_MINIMUM_VARIANCE],
                  "control.law", law_names[LAW_POL], "control.leak", "0");
    bool staged = stage_drop(run, CALIBRATION_MODE_GAINS, values, error) &&
                  stage_drop(run, CALIBRATION_MODE_LEAKS, values, error) &&
                  stage_gain(run, result->gain, values, error) &&
                  stage(run, filter, values, error) && stage(run, prediction, values, error) &&
                  stage(run, interaction, values, error) && stage(run, control, values, error);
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
        stage(run, control, values, error);
    gain = stability_usual_gain(delay, 0);
    return put_into_use(run, staged, values, error) &&
           calibrate_offer_number(run, CALIBRATION_GAIN, "", &gain, error) &&
           calibrate_find(run, CALIBRATION_CONTROL, "", path, error) &&
           !json_object_set_new(calibrate_results(run, ""), "file", json_from_text(path));
}

bool control_law_save_plain(struct calibration *run, struct calibrate_file control,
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
