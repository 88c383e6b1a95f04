/* What a mount is to do for each shape of the mirrors that offload to it, and how slow it is. */
#include "tools/calibrate/mount.h"

#include "ao/estimate/mount_response.h"
#include "ao/linalg/floats.h"
#include "ao/model/zernike_axes.h"
#include "tools/calibrate/model.h"

#include <string.h>

#define LAST_NOLL 120

struct settings {
    const char *mirror, *zernike_list, *scale_list;
    double nolls[MAX_MOUNT_AXES], scales[MAX_MOUNT_AXES];
    int noll_count, scale_count;
};

static bool names_mirror(const char *text, const struct layout_mirror *mirror)
{
    const char *dot = strchr(text, '.');
    return strcasecmp(text, mirror->name) == 0 || (dot && strcasecmp(dot + 1, mirror->name) == 0);
}

static void find_givers(const struct calibration *run, struct mount_axes *axes)
{
    size_t i;
    const json_t *mirror;
    json_array_foreach (json_object_get(run->status, "mirrors"), i, mirror)
        axes->gives[i] = names_mirror(json_member_text(mirror, "offload_to"), axes->mount);
}

/* The service turns the first two axes by this key, and what was measured has that turn in it. */
static bool turn_back(const struct calibration *run, const struct mount_axes *axes,
                      struct error *error)
{
    double degrees = 0;
    if (!calibrate_get_number(run, "mirror", axes->mount->name, "mount_rotation_deg", &degrees,
                              error))
        return false;
    mount_response_turn(&axes->matrix, -degrees * M_PI / 180);
    return true;
}

static bool choose_axes(struct calibration *run, struct mount_axes *axes, struct error *error)
{
    const struct settings *settings = run->settings;
    if (settings->noll_count != axes->mount->actuators)
        return error_input(error, "--zernikes has %d numbers, but needs one for each of %d axes",
                           settings->noll_count, axes->mount->actuators);
    struct array interaction = {0};
    struct system_model model = {0};
    bool done = calibrate_read_interaction(run, true, &interaction, error) &&
                calibrate_fit_model(run, &interaction, &model, error) &&
                zernike_axes_fill(&axes->matrix, &model, settings->nolls, error);
    for (int axis = 0; axis < settings->scale_count; axis++)
        matrix_scale_row(&axes->matrix, axis, settings->scales[axis]);
    model_free(&model);
    array_free(&interaction);
    return done;
}

static bool save_giver(struct calibration *run, const struct mount_axes *axes,
                       const struct layout_mirror *giver, struct error *error)
{
    const struct settings *settings = run->settings;
    struct array part;
    if (!floats_zeros(&part, axes->matrix.rows, giver->actuators, error))
        return false;
    for (size_t i = 0; i < array_count(&part); i++)
        part.values[i] = (float)matrix_row(
            &axes->matrix,
            (int)(i / giver->actuators))[giver->first_actuator + i % giver->actuators];
    const struct array_card card = {"ZERNIKES", "Noll's numbers of the axes, or measured",
                                    .text = settings->zernike_list ? settings->zernike_list
                                                                   : "measured"};
    bool done = calibrate_save(
        run, (struct calibrate_file){CALIBRATION_OFFLOAD_MATRIX, giver->name, &part, &card, 1},
        error);
    array_free(&part);
    return done;
}

static bool save(struct calibration *run, const struct mount_axes *axes, struct error *error)
{
    const char *name = axes->mount->name;
    double response = axes->lag;
    bool done =
        isnan(axes->lag)
            ? calibrate_get_number(run, "mirror", name, "mount_response", &response, error)
            : calibrate_offer_number(run, CALIBRATION_MOUNT_RESPONSE, name, &response, error);
    for (int i = 0; done && i < run->layout.mirror_count; i++)
        done = !axes->gives[i] || save_giver(run, axes, &run->layout.mirrors[i], error);
    if (done && isnan(axes->lag))
        calibrate_report(run, name, json_pack("{sf}", "response", response),
                         "%d axes chosen; mount_response is %g frames", axes->matrix.rows,
                         response);
    else if (done)
        calibrate_report(run, name, json_pack("{sfsf}", "response", response, "lag", axes->lag),
                         "%d axes measured, with a lag of %.0f frames; mount_response is %g",
                         axes->matrix.rows, axes->lag, response);
    return done;
}

static bool check_away(const struct calibration *run, const char *name, struct error *error)
{
    json_t *home = calibrate_get(run, "mirror", name, "mount_home", error);
    bool away = home && (!json_is_true(home) ||
                         error_runtime(error, "it is kept at home; set its mount_home off first"));
    json_decref(home);
    return away;
}

static bool calibrate_one(struct calibration *run, const struct layout_mirror *mount,
                          struct error *error)
{
    const struct settings *settings = run->settings;
    struct mount_axes axes = {mount, .lag = NAN};
    find_givers(run, &axes);
    bool done = matrix_zeros(&axes.matrix, mount->actuators, (int)run->size.actuators, error) &&
                (settings->zernike_list
                     ? choose_axes(run, &axes, error)
                     : check_away(run, mount->name, error) && mount_measure(run, &axes, error) &&
                           turn_back(run, &axes, error)) &&
                save(run, &axes, error);
    matrix_free(&axes.matrix);
    return done || error_prefix(error, "%s: ", mount->name);
}

static bool run_mount(struct calibration *run, struct error *error)
{
    const char *name = ((const struct settings *)run->settings)->mirror;
    int count = 0;
    for (int i = 0; i < run->layout.mirror_count; i++) {
        const struct layout_mirror *mirror = &run->layout.mirrors[i];
        if (!mirror->mount || (name && !names_mirror(name, mirror)))
            continue;
        count++;
        if (!calibrate_one(run, mirror, error))
            return false;
    }
    return count || error_input(error, "there is no mirror %s%swith `mount = on`", name ? name : "",
                                name ? " " : "");
}

static size_t list_options(void *memory, struct command_option *rows)
{
    struct settings *settings = memory;
    rows[0] = (struct command_option){"mirror", "NAME", "Only this one of several mounts",
                                      .text = &settings->mirror};
    rows[1] = (struct command_option){
        "zernikes", "LIST",
        "Move nothing, and make the axes these of Noll's: 2,3,4 are tilts and focus",
        .text = &settings->zernike_list};
    rows[2] = (struct command_option){
        "scale", "LIST",
        "With --zernikes: each axis's units for an arcsecond of tilt, or a nanometre rms",
        .text = &settings->scale_list};
    return 3;
}

static bool check_options(void *memory, bool *offline, struct error *error)
{
    struct settings *settings = memory;
    *offline = false;
    const struct command_option nolls = {"zernikes", .integer = &settings->noll_count,
                                         .min = MODEL_FIRST_NOLL, .max = LAST_NOLL};
    const struct command_option scales = {"scale", .min = -1e30, .max = 1e30};
    if (!options_read_numbers(&nolls, settings->zernike_list, settings->nolls, MAX_MOUNT_AXES,
                              &settings->noll_count, error) ||
        !options_read_numbers(&scales, settings->scale_list, settings->scales, MAX_MOUNT_AXES,
                              &settings->scale_count, error))
        return false;
    return !settings->scale_list || settings->scale_count == settings->noll_count ||
           error_input(error, "--scale needs a number for each of --zernikes");
}

const struct calibrate_step calibrate_mount = {
    .name = "mount",
    .summary = "A telescope's axes and lag, for offloading",
    .about =
        "Close the loop on a star first. It moves each axis to and fro, and sees how the mirrors\n"
        "undo that. --frames is the first hold of a move, and --amplitude the largest move.",
    .example = "aortc calibrate mount --zernikes 2,3,4 --scale 1,-1,0.02",
    .frames = 400,
    .states = ANY_STATE,
    .needs_boxes = true,
    .needs_mirror = true,
    .takes_amplitude = true,
    .settings_bytes = sizeof(struct settings),
    .options = list_options,
    .check = check_options,
    .run = run_mount,
};
