#include "tools/tune/model.h"

#include "base/files/array_file.h"
#include "rtc/rtc.h"
#include "tools/calibrate/sets.h"
#include "tools/optics_files.h"

#include <string.h>

static bool ask_kind(struct law_spec *law, const struct calibration *run, struct error *error)
{
    json_t *name = calibrate_get(run, "control", "", "law", error);
    for (enum law_kind kind = 0; json_is_string(name) && kind < LAW_KINDS; kind++)
        if (strcmp(json_string_value(name), law_names[kind]) == 0)
            law->kind = kind;
    json_decref(name);
    return name;
}

static bool ask_numbers(struct tuning_request *request, const struct calibration *run,
                        struct error *error)
{
    struct law_spec *law = &request->law;
    law->delay = NAN;
    if (!calibrate_get_number(run, "control", "", "delay", &law->delay, error) ||
        !calibrate_get_number(run, "control", "", "proportional", &law->proportional, error) ||
        !calibrate_get_number(run, "control", "", "frame_rate", &law->frame_rate_hz, error) ||
        !calibrate_get_number(run, "control", "", "leak", &request->leak, error) ||
        !calibrate_get_number(run, "control", "", "gain", &request->gain, error))
        return false;
    if (!(law->has_delay = !isnan(law->delay)))
        return error_input(error,
                           "the loop's delay is not known; run `aortc calibrate latency`, or "
                           "set control.delay");
    return tuning_check_gain(request->gain, error);
}

static bool ask_lists(struct law_spec *law, const struct calibration *run, struct error *error)
{
    static const char *const keys[] = {"control.numerator", "control.denominator", "control.lead",
                                       "control.notches"};
    bool done = true;
    for (size_t i = 0; done && i < COUNT_OF(keys); i++) {
        json_t *reply = client_get(run->client, keys[i], error);
        done = reply && rtc_read_law_list(law, keys[i], json_member_text(reply, "value"), error);
        json_decref(reply);
    }
    return done;
}

/* The array stays zeroed unless the key names a user's own file. A `count` of 0 is any. */
static bool ask_own(const struct calibration *run, const char *key, size_t count,
                    struct array *values, struct error *error)
{
    char path[PATH_MAX];
    array_free(values);
    if (!calibrate_get_file(run, "control", "", key, path, error))
        return false;
    bool is_tuned = strcmp(key, "filter") == 0 || strcmp(key, "mode_leaks") == 0;
    size_t most = (size_t)run->size.actuators * LAW_MAX_SECTIONS * 2 * LAW_MAX_TAPS;
    return !*path || (is_tuned && sets_contain(run->sets, path)) ||
           (array_read(values, path, most, error) &&
            (!count || array_count(values) == count ||
             error_input(error, "%s has changed since the service read it", path)));
}

static bool ask_arrays(struct tune_model *model, const struct calibration *run, struct error *error)
{
    struct law_spec *law = &model->request.law;
    law->mode_count = model->modal.reaches.columns;
    if (!ask_own(run, "filter", 0, &model->filter, error) ||
        !ask_own(run, "vibrations", 0, &model->vibrations, error) ||
        (model->vibrations.values && !law_check_vibrations(&model->vibrations, error)) ||
        !ask_own(run, "optical_gains", law->mode_count, &model->optical_gains, error) ||
        !ask_own(run, "mode_leaks", law->mode_count, &model->mode_leaks, error) ||
        !ask_own(run, "actuator_gains", run->size.actuators, &model->actuator_gains, error) ||
        !ask_own(run, "actuator_leaks", run->size.actuators, &model->actuator_leaks, error))
        return false;
    law->filter = law_filter_of(&model->filter);
    law->vibrations = law_vibrations_of(&model->vibrations);
    if (law->vibrations.values && law->vibrations.modes != law->mode_count)
        return error_input(error, "control.vibrations has changed since the service read it");
    law->mode_leaks = model->mode_leaks.values;
    law->actuator_gains = model->actuator_gains.values;
    law->actuator_leaks = model->actuator_leaks.values;
    return !model->filter.values ||
           (law_check_filter(&model->filter, error) &&
            (law->filter.count == 1 || law->filter.count == law->mode_count ||
             error_input(error, "control.filter has changed since the service read it")));
}

bool tune_model_ask_law(struct tune_model *model, struct calibration *run, struct error *error)
{
    struct law_spec *law = &model->request.law;
    *law = (struct law_spec){0};
    return ask_kind(law, run, error) && ask_numbers(&model->request, run, error) &&
           ask_lists(law, run, error) && ask_arrays(model, run, error) &&
           calibrate_check_undisturbed(run, error);
}

static bool read_matrix(const json_t *files, const char *key, size_t rows, size_t columns,
                        const char *sides, struct array *array, struct error *error)
{
    const char *path = json_member_text(files, key);
    if (!*path)
        return error_input(error, "control.%s is not set; `aortc calibrate control` makes it", key);
    return optics_read_matrix(array, path, rows, columns, sides, error);
}

static bool make_matrices(struct tune_model *model, struct ring_geometry size, struct error *error)
{
    const json_t *files = model->files;
    struct array modes = {0}, matrix = {0}, interaction = {0};
    modal_model_free(&model->modal);
    bool done =
        read_matrix(files, "modes", size.actuators, 0, "(actuators, modes)", &modes, error) &&
        read_matrix(files, "matrix", size.actuators, size.slopes, "(actuators, slopes)", &matrix,
                    error) &&
        (!*json_member_text(files, "interaction") ||
         read_matrix(files, "interaction", size.slopes, size.actuators, "(slopes, actuators)",
                     &interaction, error)) &&
        modal_model_make(&model->modal, &modes, &matrix, &interaction, error);
    array_free(&modes);
    array_free(&matrix);
    array_free(&interaction);
    return done;
}

static json_t *ask_files(const struct calibration *run, struct error *error)
{
    static const char *const keys[] = {"matrix", "modes", "interaction"};
    json_t *files = json_object();
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        json_t *file = calibrate_get(run, "control", "", keys[i], error);
        if (!file || !(json_object_set_new(files, keys[i], file) == 0 || error_no_memory(error))) {
            json_decref(files);
            return NULL;
        }
    }
    return files;
}

/* They take long to make, so they last until another file is put into use. */
bool tune_model_ask_matrices(struct tune_model *model, struct calibration *run, struct error *error)
{
    json_t *files = ask_files(run, error);
    bool same = json_equal(files, model->files);
    json_decref(model->files);
    model->files = files;
    array_free(&model->bias);
    return files && (same || make_matrices(model, run->size, error)) &&
           calibrate_read_bias(run, &model->bias, error);
}

bool tune_model_check_matrices(const struct tune_model *model, const struct calibration *run,
                               struct error *error)
{
    json_t *files = ask_files(run, error);
    bool same = files && (json_equal(files, model->files) ||
                          error_runtime(error, "other matrices were put into use meanwhile"));
    json_decref(files);
    return same;
}

void tune_model_free(struct tune_model *model)
{
    json_decref(model->files);
    modal_model_free(&model->modal);
    array_free(&model->bias);
    array_free(&model->optical_gains);
    array_free(&model->filter);
    array_free(&model->vibrations);
    array_free(&model->mode_leaks);
    array_free(&model->actuator_gains);
    array_free(&model->actuator_leaks);
}
