/* The control matrix: the pseudo-inverse of the interaction matrix. */
#include "base/common.h"
#include "tools/calibrate.h"

#include <errno.h>
#include <unistd.h>

static bool read_interaction(const struct calibration *run, const char *path, struct array *matrix,
                             struct error *error)
{
    if (access(path, F_OK) != 0 && errno == ENOENT)
        return error_input(error, "%s is not there; run `aortc calibrate interaction` first", path);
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
    const struct array_card cards[] = {
        {"MODES", "singular values kept", .number = svd->modes},
        {"CONDNUM", "the largest over the smallest kept", .number = svd->condition},
        {"CUTOFF", "relative to the largest", .number = run->options.limit.cutoff},
    };
    bool by_cutoff = !run->options.limit.modes;
    if (!calibrate_save(run, control, cards, COUNT_OF(cards) - !by_cutoff, error))
        return false;
    calibrate_report(run,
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
    bool done = calibrate_path(run, calibrate_interaction.name, ".fits", path, error) &&
                read_interaction(run, path, &interaction, error) &&
                (inverse_truncated(&control, &interaction, run->options.limit, &svd, error) ||
                 error_prefix(error, "%s: ", path)) &&
                save_control(run, &control, &svd, error);
    array_free(&interaction);
    array_free(&control);
    return done;
}

const struct calibrate_step calibrate_control = {
    .name = "control",
    .key = "control.matrix",
    .states = ~0U,
    .needs_boxes = true,
    .needs_mirror = true,
    .run = run_control,
};
