/* Gathers what a control matrix is made from, from the running service or from files alone. */
#include "ao/estimate/interaction.h"
#include "ao/modes/optics.h"
#include "base/core/log.h"
#include "base/files/atomic_file.h"
#include "tools/background.h"
#include "tools/calibrate/control_options.h"
#include "tools/optics_files.h"

#include <stdlib.h>
#include <string.h>

#define SIDES "(slopes, actuators)"

struct inputs {
    struct array interaction, own_modes, slaves;
    struct system_layout layout; /* without a service */
    struct optics optics;
};

static bool check_outputs(const struct control_options *options, struct error *error)
{
    const char *files[] = {options->out,   options->modes_out, options->interaction,
                           options->boxes, options->map,       options->basis};
    for (size_t output = 0; output < 2; output++)
        for (size_t i = output + 1; i < COUNT_OF(files); i++)
            if (atomic_file_is_same_file(files[output], files[i]))
                return error_input(error, "%s would be overwritten; give the result another name",
                                   files[i]);
    return atomic_file_check(options->out, error) && atomic_file_check(options->modes_out, error);
}

static bool gather_offline(const struct control_options *options, struct inputs *inputs,
                           struct error *error)
{
    const size_t *shape = inputs->interaction.shape;
    struct system_layout *layout = &inputs->layout;
    if (!check_outputs(options, error) ||
        !optics_read_matrix(&inputs->interaction, options->interaction, 0, 0, SIDES, error))
        return false;
    *layout = (struct system_layout){{{.slopes = (int)shape[0]}},
                                     {{"", 0, .actuators = (int)shape[1]}},
                                     1,
                                     1,
                                     (int)shape[0],
                                     (int)shape[1]};
    if (shape[0] < shape[1])
        log_warning("%s is taken as %zu slopes and %zu actuators; if it is the other way round, "
                    "`aortc convert` transposes it",
                    options->interaction, shape[0], shape[1]);
    return (!options->boxes || optics_read_boxes(layout->sensors, options->boxes, error)) &&
           (!options->map || optics_read_map(layout->mirrors, options->map, error)) &&
           optics_begin(&inputs->optics, layout, error);
}

/* The guard moves these whatever the matrix says, so the matrix must reckon with them. */
static bool add_slaves(struct array *all, const struct array *table,
                       const struct layout_mirror *mirror, struct error *error)
{
    size_t before = all->shape[0], count = array_count(table) / 3 * 3;
    float *values = realloc(all->values, (before + count + 1) * sizeof *values);
    if (!values)
        return error_no_memory(error);
    *all = (struct array){.rank = 1, .shape = {before + count}, .values = values};
    for (size_t i = 0; i < count; i++) {
        float value = table->values[i];
        bool is_weight = i % 3 == 2;
        if (!is_weight && !(value >= 0 && value < (float)mirror->actuators))
            return error_input(error, "mirror.slaves has changed since the service read it");
        values[before + i] = is_weight ? value : value + (float)mirror->first_actuator;
    }
    return true;
}

static bool gather_limits(const struct calibration *run, struct inputs *inputs, struct error *error)
{
    struct control_options *options = run->settings;
    size_t i;
    const json_t *actuator;
    json_array_foreach (json_object_get(run->status, "disabled"), i, actuator)
        options->masked[(size_t)json_integer_value(actuator) % MAX_ACTUATORS] = true;
    bool done = true;
    for (int m = 0; done && m < run->layout.mirror_count; m++) {
        char path[PATH_MAX];
        struct array table = {0};
        for (int k = 0; run->layout.mirrors[m].mount && k < run->layout.mirrors[m].actuators; k++)
            options->masked[run->layout.mirrors[m].first_actuator + k] = true;
        done =
            calibrate_get_file(run, "mirror", run->layout.mirrors[m].name, "slaves", path, error) &&
            (!*path || (array_read(&table, path, 3 * (size_t)MAX_ACTUATORS, error) &&
                        add_slaves(&inputs->slaves, &table, &run->layout.mirrors[m], error)));
        array_free(&table);
    }
    return done;
}

/* One that was forced, or that 0.1.0 only warned of, says so itself. */
static bool check_snr(struct calibration *run, const char *own, struct error *error)
{
    char path[PATH_MAX];
    if (!own && !calibrate_find_interaction(run, path, error))
        return false;
    double snr = run->in_all ? NAN : calibration_card_number(own ? own : path, CARD_SNR);
    return isnan(snr) || snr >= INTERACTION_LEAST_SNR ||
           calibrate_doubt(
               run, error,
               "the interaction matrix is too noisy: its signal-to-noise is %.1f; measure it again",
               snr);
}

static bool gather_live(struct calibration *run, struct inputs *inputs, struct error *error)
{
    const char *own = ((const struct control_options *)run->settings)->interaction;
    bool done =
        own ? calibration_check(own, calibrate_geometry(run, CALIBRATION_INTERACTION, ""), error) &&
                  optics_read_matrix(&inputs->interaction, own, run->size.slopes,
                                     run->size.actuators, SIDES, error)
            : calibrate_read_interaction(run, true, &inputs->interaction, error);
    return done && check_snr(run, own, error) &&
           optics_begin(&inputs->optics, &run->layout, error) && gather_limits(run, inputs, error);
}

static bool complete_request(struct control_options *options, struct inputs *inputs,
                             struct error *error)
{
    const struct optics *optics = &inputs->optics;
    struct reconstructor_request *request = &options->request;
    request->interaction = &inputs->interaction;
    request->optics = optics;
    request->own_modes = &inputs->own_modes;
    request->slaves = inputs->slaves.values ? &inputs->slaves : NULL;
    for (int i = optics->layout->actuators; i < MAX_ACTUATORS; i++)
        if (options->masked[i])
            return error_input(error,
                               "--mask: there is no actuator %d: there are %d, counted from 0", i,
                               optics->layout->actuators);
    if (request->weights && options->weight_count != optics->layout->sensor_count)
        return error_input(error, "--weights has %d numbers, but needs %d: one for each sensor",
                           options->weight_count, optics->layout->sensor_count);
    return (request->basis != BASIS_OWN ||
            optics_read_matrix(&inputs->own_modes, options->basis, optics->layout->actuators, 0,
                               "(actuators, modes)", error)) &&
           optics_locate(optics, &inputs->interaction, error);
}

#define FUNCTION(constant, name, function) function,
static control_method_run *const methods[] = {CONTROL_METHOD_ROWS(FUNCTION)};

static bool run_control(struct calibration *run, struct error *error)
{
    struct control_options *options = run->settings;
    struct inputs inputs = {0};
    calibrate_progress(run, 0);
    if (run->client)
        background_enter(run->status, run->options.socket, (int)run->size.actuators);
    bool done =
        run->client ? gather_live(run, &inputs, error) : gather_offline(options, &inputs, error);
    if (done && !run->client)
        background_enter(NULL, NULL, inputs.layout.actuators);
    done = done && complete_request(options, &inputs, error) &&
           methods[options->kind](run, &inputs.interaction, error);
    optics_free(&inputs.optics);
    layout_free(&inputs.layout);
    array_free(&inputs.interaction);
    array_free(&inputs.own_modes);
    array_free(&inputs.slaves);
    return done;
}

const struct calibrate_step calibrate_control = {
    .name = "control",
    .summary = "Invert the interaction matrix",
    .about =
        "Makes the control matrix and its modes from the interaction matrix, and shows the\n"
        "singular values. It needs no frames, and with --out no service:\n"
        "  aortc calibrate control --interaction imat.npy --out control.fits\n"
        "Minimum variance watches the sky first, and brings the law and the gain that it needs.",
    .example = "aortc calibrate control --basis kl --modes 80 --mask 17",
    .settings_bytes = sizeof(struct control_options),
    .options = control_list_options,
    .options_alone = CONTROL_FILE_OPTIONS,
    .check = control_check_options,
    .states = ANY_STATE,
    .needs_boxes = true,
    .needs_mirror = true,
    .run = run_control,
};
