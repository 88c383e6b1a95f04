#include "rtc/supervisor/moved_matrices.h"

#include "ao/linalg/floats.h"
#include "ao/registration/moved_control.h"

#define MATRIX "control.matrix"
#define INTERACTION "control.interaction"
#define MODES "control.modes"

const char *const moved_matrices_keys[] = {MATRIX, INTERACTION, MODES, NULL};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct base {
    struct array control; /* it may be resident; without values while there is no base */
    struct recipe recipe;
    struct placement placement;
    uint64_t revision; /* the later of the two keys' */
} base;

static void drop_base(void)
{
    floats_free(&base.control);
    recipe_free(&base.recipe);
    base = (struct base){0};
}

/* Only this file, and the taking back of its work, has a task change both in one update. */
static bool has_base(const struct snapshot *snapshot)
{
    uint64_t control = snapshot_changed_at(snapshot, MATRIX),
             interaction = snapshot_changed_at(snapshot, INTERACTION);
    return base.control.values &&
           (GREATER(control, interaction) == base.revision ||
            (control == interaction && !snapshot_set_by_user(snapshot, MATRIX)));
}

static bool take_base(struct snapshot *snapshot, const struct system_model *model,
                      struct error *error)
{
    uint64_t revision =
        GREATER(snapshot_changed_at(snapshot, MATRIX), snapshot_changed_at(snapshot, INTERACTION));
    if (revision < base.revision)
        return error_runtime(error, MATRIX " has changed meanwhile");
    const struct array *control, *interaction, *modes;
    if (!(control = snapshot_array(snapshot, MATRIX, error)) ||
        !(interaction = snapshot_array(snapshot, INTERACTION, error)) ||
        !(modes = snapshot_array(snapshot, MODES, error)))
        return false;
    if (!control->values)
        return error_input(error, MATRIX " is not known; run `aortc calibrate control`");
    drop_base();
    base = (struct base){.placement = task_model_placement(model), .revision = revision};
    if (recipe_find(&base.recipe, model, control, interaction, modes, error) &&
        floats_copy(&base.control, control, error) && floats_make_resident(&base.control, error))
        return true;
    drop_base();
    return false;
}

static bool carry_modes(struct array *modes, const struct moved_control *moved,
                        struct snapshot *snapshot, struct error *error)
{
    if (!moved->piston.values)
        return true;
    const struct array *old = snapshot_array(snapshot, MODES, error);
    return old && (!old->values || moved_control_modes(modes, moved, old, error));
}

bool moved_matrices_make(struct task_result *result, struct snapshot *snapshot,
                         const struct system_model *model, const struct placement *placement,
                         struct error *error)
{
    struct array interaction = {0}, control = {0}, modes = {0};
    struct moved_control moved = {0};
    pthread_mutex_lock(&lock);
    bool done = has_base(snapshot) || take_base(snapshot, model, error);
    base.recipe.may_add_piston = !task_key_is_users(snapshot, MODES);
    struct system_model from = placement_apply(&base.placement, model),
                        to = placement_apply(placement, model);
    done = done && task_model_interaction(&interaction, snapshot, model, placement, error) &&
           moved_control_begin(&moved, &base.recipe, &from, &to, &interaction, error) &&
           moved_control_matrix(&control, &moved, &base.control, error) &&
           carry_modes(&modes, &moved, snapshot, error);
    pthread_mutex_unlock(&lock);
    moved_control_free(&moved);
    if (done) {
        task_change_array(result, MATRIX, &control);
        task_change_array(result, INTERACTION, &interaction);
        task_change_array(result, MODES, &modes);
    }
    array_free(&modes);
    array_free(&control);
    array_free(&interaction);
    return done;
}
