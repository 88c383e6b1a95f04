/* The control matrix: the pseudo-inverse of the interaction matrix. */
#include "base/common.h"
#include "tools/calibrate/calibrate.h"
#include "tools/inverse.h"

#define DEFAULT_CUTOFF 0.05

static bool read_interaction(const struct calibration *run, const char *path, struct array *matrix,
                             struct error *error)
{
    if (!*path)
        return error_input(
            error, "the set has no interaction.fits; run `aortc calibrate interaction` first");
    const size_t shape[] = {run->size.slopes, run->size.actuators};
    if (!array_read(matrix, path, (size_t)MAX_SLOPES * MAX_ACTUATORS, error))
        return false;
    if (matrix->rank != 2 || matrix->shape[0] != shape[0] || matrix->shape[1] != shape[1])
        return error_input(error,
                           "%s is %s, but (slopes, actuators) is %s here; run `aortc calibrate "
                           "interaction` again",
                           path, array_shape_text(matrix->rank, matrix->shape).text,
                           array_shape_text(2, shape).text);
    return array_check_finite(matrix, error) || error_prefix(error, "%s: ", path);
}

static bool save_control(struct calibration *run, const struct array *control,
                         const struct inverse_report *svd, struct error *error)
{
    const struct inverse_limit *limit = run->settings;
    const struct array_card cards[] = {
        {"MODES", "singular values kept", .number = svd->modes},
        {"CONDNUM", "the largest over the smallest kept", .number = svd->condition},
        {"CUTOFF", "relative to the largest", .number = limit->cutoff},
    };
    bool by_cutoff = !limit->modes;
    if (!calibrate_save(run,
                        (struct calibrate_file){CALIBRATION_CONTROL, "", control, cards,
                                                COUNT_OF(cards) - !by_cutoff},
                        error))
        return false;
    calibrate_report(run, "",
                     json_pack("{sisisf}", "modes", svd->modes, "modes_possible",
                               svd->modes_possible, "condition", svd->condition),
                     "%d of %d modes kept, condition number %.3g", svd->modes, svd->modes_possible,
                     svd->condition);
    return true;
}

static bool run_control(struct calibration *run, struct error *error)
{
    char path[PATH_MAX];
    struct array interaction = {0}, control = {0};
    struct inverse_report svd;
    calibrate_progress(run, 0);
    bool done = calibrate_find(run, CALIBRATION_INTERACTION, "", path, error) &&
                read_interaction(run, path, &interaction, error) &&
                (inverse_truncated(&control, &interaction, *(struct inverse_limit *)run->settings,
                                   &svd, error) ||
                 error_prefix(error, "%s: ", path)) &&
                save_control(run, &control, &svd, error);
    array_free(&interaction);
    array_free(&control);
    return done;
}

static size_t list_options(void *settings, struct command_option *rows)
{
    struct inverse_limit *limit = settings;
    rows[0] =
        (struct command_option){"cutoff",
                                "F",
                                "Keep singular values above this fraction of the largest (0.05)",
                                .number = &limit->cutoff,
                                .min = INVERSE_MIN_CUTOFF,
                                .max = 1};
    rows[1] = (struct command_option){"modes",
                                      "N",
                                      "Keep this many singular values instead",
                                      .integer = &limit->modes,
                                      .min = 1,
                                      .max = MAX_ACTUATORS};
    return 2;
}

static bool check_options(void *settings, bool *offline, struct error *error)
{
    struct inverse_limit *limit = settings;
    *offline = false;
    if (limit->cutoff && limit->modes)
        return error_input(error, "give --cutoff or --modes, not both");
    if (!limit->cutoff)
        limit->cutoff = DEFAULT_CUTOFF;
    return true;
}

const struct calibrate_step calibrate_control = {
    .name = "control",
    .summary = "Invert the interaction matrix",
    .about = "Makes the control matrix from the set's interaction matrix.",
    .example = "aortc calibrate control --modes 80",
    .settings_bytes = sizeof(struct inverse_limit),
    .options = list_options,
    .check = check_options,
    .states = ANY_STATE,
    .needs_boxes = true,
    .needs_mirror = true,
    .run = run_control,
};
