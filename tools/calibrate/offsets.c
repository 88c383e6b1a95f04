/* Modal offsets for errors that the sensor does not share with the science path. They become slope
 * offsets, so the closed loop holds the shape, and the reference stays as it was measured. */
#include "ao/modes/offsets.h"
#include "ao/modes/optics.h"
#include "ao/modes/zernike.h"
#include "base/files/array_file.h"
#include "base/files/atomic_file.h"
#include "tools/calibrate/calibrate.h"
#include "tools/calibrate/sets.h"
#include "tools/commands.h"
#include "tools/optics_files.h"

#include <stdlib.h>
#include <string.h>

struct settings {
    struct words zernikes, modes;
    const char *basis, *mirror;
    bool add, clear;
};

struct offsets {
    struct calibration *run;
    const struct settings *settings;
    struct array interaction, modes;
    struct optics optics;
    const struct layout_mirror *mirror; /* that makes the Zernikes */
    struct matrix shape;                /* one row */
};

typedef bool term_adder(struct offsets *offsets, long index, double amount, struct error *error);

static bool add_zernike(struct offsets *offsets, long index, double amount, struct error *error)
{
    return zernike_add_shape(offsets->shape.values, &offsets->optics, offsets->mirror, index,
                             amount, error);
}

static bool add_mode(struct offsets *offsets, long index, double amount, struct error *error)
{
    return offsets_add_mode(offsets->shape.values, &offsets->modes, index, amount, error);
}

static bool add_terms(struct offsets *offsets, const struct words *lists, term_adder *add,
                      struct error *error)
{
    for (size_t i = 0; i < lists->count; i++)
        for (const char *next = lists->items[i]; next;) {
            char *equals, *end = NULL;
            long index = strtol(next, &equals, 10);
            double amount = equals != next && *equals == '=' ? strtod(equals + 1, &end) : NAN;
            if (!end || !isfinite(amount) || end == equals + 1 || (*end && *end != ','))
                return error_input(error,
                                   "\"%s\" is not a list of modes and amounts, such as "
                                   "4=0.05,7=-0.02",
                                   lists->items[i]);
            if (!add(offsets, index, amount, error))
                return false;
            next = *end ? end + 1 : NULL;
        }
    return true;
}

/* The largest, unless one is named. */
static bool find_mirror(struct offsets *offsets, struct error *error)
{
    const char *name = offsets->settings->mirror;
    if (!optics_begin(&offsets->optics, &offsets->run->layout, error))
        return false;
    for (int i = 0; i < offsets->run->layout.mirror_count; i++) {
        const struct layout_mirror *mirror = &offsets->run->layout.mirrors[i];
        if (name ? strcasecmp(name, mirror->name) == 0
                 : !offsets->mirror || mirror->actuators > offsets->mirror->actuators)
            offsets->mirror = mirror;
    }
    return offsets->mirror ||
           error_input(error, "there is no mirror \"%s\"; `aortc ctl status` lists them", name);
}

static bool read_modes(struct offsets *offsets, struct error *error)
{
    const char *path = offsets->settings->basis;
    char in_use[PATH_MAX];
    if (!path && !calibrate_get_file(offsets->run, "control", "", "modes", in_use, error))
        return false;
    if (!path && !*in_use)
        return error_input(error,
                           "there are no modes; run `aortc calibrate control`, or give --basis");
    return optics_read_matrix(&offsets->modes, path ? path : in_use, offsets->run->size.actuators,
                              0, "(actuators, modes)", error);
}

static bool make_shape(struct offsets *offsets, struct error *error)
{
    const struct settings *settings = offsets->settings;
    bool zernikes = settings->zernikes.count, modes = settings->modes.count;
    return matrix_zeros(&offsets->shape, 1, (int)offsets->run->size.actuators, error) &&
           (!(zernikes || modes) ||
            calibrate_read_interaction(offsets->run, true, &offsets->interaction, error)) &&
           (!zernikes || (find_mirror(offsets, error) &&
                          optics_locate(&offsets->optics, &offsets->interaction, error) &&
                          add_terms(offsets, &settings->zernikes, add_zernike, error))) &&
           (!modes ||
            (read_modes(offsets, error) && add_terms(offsets, &settings->modes, add_mode, error)));
}

static bool make_slopes(const struct offsets *offsets, const struct layout_sensor *sensor,
                        struct array *slopes, struct error *error)
{
    const struct settings *settings = offsets->settings;
    bool done = settings->add ? calibrate_read_in_use(offsets->run, CALIBRATION_SLOPE_OFFSETS,
                                                      sensor->name, sensor->slopes, slopes, error)
                              : calibrate_zeros(slopes, sensor->slopes, error);
    *slopes = (struct array){1, {sensor->slopes}, slopes->values, PIXEL_F32};
    if (done && offsets->interaction.values)
        offsets_add_slopes(slopes->values, sensor, &offsets->interaction, offsets->shape.values);
    return done && (array_check_finite(slopes, error) || error_prefix(error, "too large: "));
}

/* A trial lies beside the sets, so a scan of any length leaves one file. */
static bool put_on_trial(struct calibration *run, const char *sensor, const struct array *slopes,
                         struct error *error)
{
    char path[PATH_MAX], key[CALIBRATION_KEY_BYTES];
    calibration_key(key, CALIBRATION_SLOPE_OFFSETS, sensor);
    if (!calibration_path(path, run->sets, CALIBRATION_SLOPE_OFFSETS, sensor))
        return error_input(error, "the path of service.calibration is too long");
    atomic_file_force = true; /* the trial before */
    if (!sets_make_folder(run->sets, error) || !array_write(slopes, path, NULL, 0, error))
        return false;
    json_t *reply = client_set(run->client, key, path, error);
    json_object_set(calibrate_results(run, sensor), "frame", json_object_get(reply, "frame"));
    json_decref(reply);
    return reply;
}

static bool offset_sensor(const struct offsets *offsets, const struct layout_sensor *sensor,
                          struct error *error)
{
    struct calibration *run = offsets->run;
    struct array slopes = {0};
    const struct calibrate_file file = {CALIBRATION_SLOPE_OFFSETS, sensor->name, .array = &slopes};
    bool done = make_slopes(offsets, sensor, &slopes, error) &&
                (run->step->saves_nothing ? put_on_trial(run, sensor->name, &slopes, error)
                                          : calibrate_save(run, file, error));
    double power = 0, peak = 0;
    for (int i = 0; done && i < sensor->slopes; i++) {
        power += pow(slopes.values[i], 2) / (double)sensor->slopes;
        peak = fmax(peak, fabsf(slopes.values[i]));
    }
    if (done)
        calibrate_report(run, sensor->name, json_pack("{sfsf}", "rms", sqrt(power), "peak", peak),
                         "the slopes are offset by %.3g rms, and by at most %.3g", sqrt(power),
                         peak);
    array_free(&slopes);
    return done;
}

static bool run_offsets(struct calibration *run, struct error *error)
{
    struct offsets offsets = {.run = run, .settings = run->settings};
    bool done = make_shape(&offsets, error);
    for (int i = 0; done && i < run->layout.sensor_count; i++)
        done = offset_sensor(&offsets, &run->layout.sensors[i], error);
    array_free(&offsets.interaction);
    array_free(&offsets.modes);
    optics_free(&offsets.optics);
    matrix_free(&offsets.shape);
    return done;
}

static size_t list_options(void *memory, struct command_option *rows)
{
    struct settings *settings = memory;
    const struct command_option table[] = {
        {"zernike", "J=A,...", "Noll's numbers, and the rms of each in command units",
         .list = &settings->zernikes},
        {"mirror", "NAME", "The one that makes the Zernikes (default: the largest)",
         .text = &settings->mirror},
        {"mode", "K=A,...", "Columns of control.modes, from 0, and how much of each",
         .list = &settings->modes},
        {"basis", "FILE", "(actuators, modes), in place of control.modes",
         .text = &settings->basis},
        {"add", NULL, "Add to the offsets in use, rather than replace them",
         .flag = &settings->add},
        {"clear", NULL, "Offsets of 0", .flag = &settings->clear},
    };
    memcpy(rows, table, sizeof table);
    return COUNT_OF(table);
}

/* With no modes, the offsets in use stay: they are shown, or saved. */
static bool check_options(void *memory, bool *offline, struct error *error)
{
    struct settings *settings = memory;
    bool any = settings->zernikes.count || settings->modes.count;
    *offline = false;
    if (settings->clear && (any || settings->add))
        return error_input(error, "--clear goes with no modes, nor with --add");
    if (settings->basis && !settings->modes.count)
        return error_input(error, "--basis needs --mode, such as --mode 2=0.05");
    settings->add |= !any && !settings->clear;
    return true;
}

const struct calibrate_step calibrate_offsets = {
    .name = "offsets",
    .summary = "Save modal offsets for non-common-path errors",
    .about =
        "Saves the slope offsets that `aortc offsets` has on trial, or those of the modes given.",
    .example = "aortc calibrate offsets --zernike 4=0.05,7=-0.02",
    .settings_bytes = sizeof(struct settings),
    .options = list_options,
    .check = check_options,
    .states = ANY_STATE,
    .needs_boxes = true,
    .needs_mirror = true,
    .run = run_offsets,
};

bool command_offsets(int argc, char **argv, struct error *error)
{
    struct calibrate_step trial = calibrate_offsets;
    trial.about =
        "Makes the closed loop hold a shape, by offsetting the slopes. Nothing is saved, so\n"
        "it suits a scan; `aortc calibrate offsets` keeps the best.";
    trial.example = "aortc offsets --zernike 4=0.05,7=-0.02";
    trial.saves_nothing = true;
    return calibrate_command(&trial, argc, argv, error);
}
