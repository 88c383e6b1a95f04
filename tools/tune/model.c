#include "tools/tune/model.h"

#include "base/files/array_file.h"
#include "tools/calibrate/sets.h"

#include "tools/optics_files.h"
#include <stdlib.h>
#include <string.h>

/* Keys that shape the loop in ways that the tuner does not model. A set's filter is its own work.
 */
static bool check_plain(const struct calibration *run, struct error *error)
{
    static const char *const keys[] = {"filter",       "numerator", "denominator",
                                       "proportional", "lead",      "notches"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        json_t *value = calibrate_get(run, "control", "", keys[i], error);
        if (!value)
            return false;
        const char *text = json_is_string(value) ? json_string_value(value) : "";
        bool shapes = json_number_value(value) != 0 || (*text && !sets_contain(run->sets, text));
        json_decref(value);
        if (shapes)
            return error_input(error,
                               "control.%s shapes the loop, so the gains would be wrong; take it "
                               "away first",
                               keys[i]);
    }
    return calibrate_check_undisturbed(run, error);
}

static bool ask_numbers(struct tune_model *model, const struct calibration *run,
                        struct error *error)
{
    model->loop = (struct mode_loop){
        .delay = NAN, .pseudo_open = strcmp(json_member_text(run->status, "law"), "pol") == 0};
    if (!calibrate_get_number(run, "control", "", "delay", &model->loop.delay, error) ||
        !calibrate_get_number(run, "control", "", "leak", &model->loop.leak, error) ||
        !calibrate_get_number(run, "control", "", "gain", &model->gain, error))
        return false;
    if (isnan(model->loop.delay))
        return error_input(error,
                           "the loop's delay is not known; run `aortc calibrate latency`, or "
                           "set control.delay");
    model->loop.delay = fmin(fmax(model->loop.delay, 1), TUNE_MAX_DELAY);
    return model->gain > 0 ||
           error_input(error, "control.gain is 0, and it multiplies every mode's; raise it");
}

/* The array stays zeroed if the key names no file. */
static bool ask_values(const struct calibration *run, const char *key, size_t count,
                       struct array *values, struct error *error)
{
    char path[PATH_MAX];
    array_free(values);
    return calibrate_get_file(run, "control", "", key, path, error) &&
           (!*path || (array_read(values, path, count, error) &&
                       (array_count(values) == count ||
                        error_input(error, "%s has changed since the service read it", path))));
}

static bool ask_arrays(struct tune_model *model, struct calibration *run, struct error *error)
{
    struct array gains = {0};
    bool done = ask_values(run, "mode_leaks", model->reaches.columns, &model->leaks, error) &&
                ask_values(run, "actuator_gains", run->size.actuators, &gains, error);
    model->loudest = 1;
    for (size_t i = 0; done && gains.values && i < run->size.actuators; i++)
        model->loudest = fmax(model->loudest, gains.values[i]);
    array_free(&gains);
    array_free(&model->bias);
    return done && calibrate_read_bias(run, &model->bias, error);
}

static bool read_matrix(const json_t *files, const char *key, size_t rows, size_t columns,
                        const char *sides, struct matrix *matrix, enum matrix_view view,
                        struct error *error)
{
    struct array array = {0};
    const char *path = json_member_text(files, key);
    if (!*path)
        return error_input(error, "control.%s is not set; `aortc calibrate control` makes it", key);
    bool done = optics_read_matrix(&array, path, rows, columns, sides, error) &&
                matrix_from_array(matrix, &array, view, error);
    array_free(&array);
    return done;
}

static bool invert_modes(const struct matrix *modes, struct matrix *projector, struct error *error)
{
    struct matrix gram = {0};
    bool done = matrix_gram(&gram, modes, AS_IS, error) && matrix_append(projector, modes, error) &&
                (matrix_solve(&gram, projector) ||
                 error_input(error, "the columns of control.modes are not independent"));
    matrix_free(&gram);
    return done;
}

static bool project_slopes(struct tune_model *model, const json_t *files, struct ring_geometry size,
                           struct error *error)
{
    struct matrix control = {0};
    bool done =
        read_matrix(files, "matrix", size.actuators, size.slopes, "(actuators, slopes)", &control,
                    AS_IS, error) &&
        matrix_product(&model->from_slopes, &model->from_command, AS_IS, &control, AS_IS, error);
    matrix_free(&control);
    return done;
}

/* Without an interaction matrix, the control matrix is taken to be its exact inverse. */
static bool project_command(struct tune_model *model, const json_t *files,
                            struct ring_geometry size, struct error *error)
{
    struct matrix interaction = {0};
    if (!*json_member_text(files, "interaction"))
        return true;
    matrix_free(&model->from_command);
    bool done = read_matrix(files, "interaction", size.slopes, size.actuators,
                            "(slopes, actuators)", &interaction, AS_IS, error) &&
                matrix_product(&model->from_command, &model->from_slopes, AS_IS, &interaction,
                               AS_IS, error);
    matrix_free(&interaction);
    return done;
}

static bool make_matrices(struct tune_model *model, const json_t *files, struct ring_geometry size,
                          struct error *error)
{
    struct matrix modes = {0};
    bool done = read_matrix(files, "modes", size.actuators, 0, "(actuators, modes)", &modes,
                            TRANSPOSED, error) &&
                invert_modes(&modes, &model->from_command, error) &&
                project_slopes(model, files, size, error) &&
                project_command(model, files, size, error) &&
                matrix_zeros(&model->reaches, 1, modes.rows, error) &&
                matrix_zeros(&model->weights, 1, modes.rows, error);
    for (int mode = 0; done && mode < modes.rows; mode++)
        for (int i = 0; i < modes.columns; i++) {
            double value = matrix_row(&modes, mode)[i];
            model->reaches.values[mode] += matrix_row(&model->from_command, mode)[i] * value;
            model->weights.values[mode] += value * value / modes.columns;
        }
    matrix_free(&modes);
    return done;
}

static void free_matrices(struct tune_model *model)
{
    matrix_free(&model->from_slopes);
    matrix_free(&model->from_command);
    matrix_free(&model->reaches);
    matrix_free(&model->weights);
}

/* They take long to make, so they last until another file is put into use. */
static bool update_matrices(struct tune_model *model, const struct calibration *run,
                            struct error *error)
{
    static const char *const keys[] = {"matrix", "modes", "interaction"};
    json_t *files = json_object();
    bool done = true;
    for (size_t i = 0; done && i < COUNT_OF(keys); i++) {
        json_t *file = calibrate_get(run, "control", "", keys[i], error);
        done = file && (json_object_set_new(files, keys[i], file) == 0 || error_no_memory(error));
    }
    if (done && !json_equal(files, model->files)) {
        free_matrices(model);
        done = make_matrices(model, files, run->size, error);
    }
    json_decref(model->files);
    model->files = files;
    return done;
}

bool tune_model_update(struct tune_model *model, struct calibration *run, struct error *error)
{
    return check_plain(run, error) && ask_numbers(model, run, error) &&
           update_matrices(model, run, error) && ask_arrays(model, run, error);
}

void tune_model_free(struct tune_model *model)
{
    json_decref(model->files);
    free_matrices(model);
    array_free(&model->leaks);
    array_free(&model->bias);
}

struct mode_loop tune_model_loop(const struct tune_model *model, int mode)
{
    struct mode_loop loop = model->loop;
    loop.reach = fmax(model->reaches.values[mode], 0);
    loop.leak = model->leaks.values ? model->leaks.values[mode] : loop.leak;
    return loop;
}
