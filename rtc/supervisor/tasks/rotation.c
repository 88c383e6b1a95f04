/* Keeps the matrices at the angles that the user gives for the mirrors. It measures nothing. */
#include "ao/registration/moves.h"
#include "rtc/supervisor/moved_matrices.h"

#define LEAST_MOVE 0.02 /* pitches */

/* In radians, or NaN. */
static double given_angle(const struct config *config, int mirror)
{
    struct config_name key =
        config_name(config_section(config, CONFIG_MIRROR, mirror), "rotation_deg");
    return config_text(config, key.text) ? config_number(config, key.text) * M_PI / 180 : NAN;
}

static bool implied(const struct config *config)
{
    for (int i = 0; i < config_device_count(config, CONFIG_MIRROR); i++)
        if (!isnan(given_angle(config, i)))
            return true;
    return false;
}

/* Returns the longest move, in pitches. */
static double turn_mirrors(struct placement *placement, const struct system_model *model,
                           const struct config *config)
{
    double longest = 0, move[MOVES];
    for (int i = 0; i < model->mirror_count; i++) {
        double angle = given_angle(config, i);
        if (isnan(angle))
            continue;
        struct registration from = placement->registrations[i];
        placement->registrations[i] =
            registration_turned(&model->mirrors[i], from, angle - placement->angles[i]);
        placement->angles[i] = angle;
        longest =
            fmax(longest, registration_move(model, i, from, placement->registrations[i], move));
    }
    return longest;
}

static bool step(const struct task_input *input, struct task_result *result, struct error *error)
{
    struct system_model *model = task_model(input->snapshot, 0, error);
    if (!model)
        return false;
    struct placement placement = task_model_placement(model);
    bool moves = turn_mirrors(&placement, model, input->snapshot->setup.config) > LEAST_MOVE;
    if (!moves)
        placement = task_model_placement(model);
    bool done =
        (!moves || moved_matrices_make(result, input->snapshot, model, &placement, error)) &&
        task_report(result, "the matrices are for %.2f degrees",
                    placement.angles[model->main_mirror] * 180 / M_PI);
    task_model_release(model);
    return done;
}

static bool check(const struct config *config, struct error *error)
{
    return task_model_check(config, 0, error);
}

const struct task task_rotation = {
    .name = "rotation",
    .writes = moved_matrices_keys,
    .implied = implied,
    .check = check,
    .period = 1,
    .states = ~0U,
    .works_in_doubt = true,
    .keeps_changes = true,
    .shares_keys = true,
    .step = step,
};
