/* Where the main mirror lies on the pupil, from the sensors' answer to the probe; and the matrices
 * for that place. */
#include "ao/linalg/vector.h"
#include "ao/registration/measure.h"
#include "rtc/supervisor/moved_matrices.h"

#define MOST_FRAMES 256
#define DRIFT 0.001     /* pitches over the square root of frames, by which a measurement ages */
#define MOST_ERROR 0.05 /* pitches, as is the next */
#define MOST_TURN 0.3   /* likewise: of a known rotation within one measurement */
#define LEAST_MOVE 0.025
#define DEVIATIONS 2.5 /* of the error's length, for a move to be real */

struct tracking {
    struct registration_estimate known;
    bool knows, has_angle;
    double angle;   /* the known rotation that `known` allows for */
    double turned;  /* by how much that has changed over the unused frames */
    int unused;     /* frames */
    uint64_t index; /* of the last measurement */
};

/* What the task `rotation` has done since the last step is no news. */
static void follow_rotation(struct tracking *state, const struct system_model *model)
{
    double angle = task_model_placement(model).angles[model->main_mirror], move[MOVES];
    double turn = state->has_angle ? remainder(angle - state->angle, 2 * M_PI) : 0;
    const struct model_mirror *mirror = &model->mirrors[model->main_mirror];
    state->known.registration = registration_turned(mirror, state->known.registration, turn);
    state->angle = angle;
    state->has_angle = true;
    state->turned += turn;
    if (registration_move(model, model->main_mirror, REGISTRATION_NONE,
                          registration_turned(mirror, REGISTRATION_NONE, state->turned),
                          move) > MOST_TURN)
        state->turned = state->unused = 0;
}

/* The frames show the mirror as it lay halfway through them. */
static bool measure(const struct task_input *input, const struct system_model *model,
                    struct error *error)
{
    struct tracking *state = input->state;
    struct registration_estimate fresh;
    struct system_model start = *model;
    struct model_mirror *mirror = &start.mirrors[model->main_mirror];
    mirror->registration = registration_turned(mirror, mirror->registration, -state->turned / 2);
    if (!registration_measure(&fresh, &start, model->main_mirror, input->frames, state->unused,
                              error))
        return false;
    fresh.registration = registration_turned(mirror, fresh.registration, state->turned / 2);
    for (int i = 0; i < MOVES; i++)
        state->known.errors[i] =
            state->knows
                ? hypot(state->known.errors[i], DRIFT * sqrt((double)(input->index - state->index)))
                : INFINITY;
    if (!state->knows)
        state->known.registration = fresh.registration;
    registration_combine(&state->known, model, model->main_mirror, &fresh);
    state->knows = isfinite(fresh.errors[0]);
    state->index = input->index;
    state->turned = state->unused = 0;
    return true;
}

static bool act(const struct task_input *input, const struct system_model *model,
                struct task_result *result, struct error *error)
{
    const struct tracking *state = input->state;
    const struct registration *found = &state->known.registration;
    double doubt = vector_norm(state->known.errors, MOVES), move[MOVES];
    if (!(doubt < MOST_ERROR)) {
        result->sky = json_pack("{sn}", "registration");
        return state->knows
                   ? task_wait(result, "it is unsure, by %.2f pitch; raise supervisor.probe_nm",
                               doubt)
                   : task_wait(result, "it is unsure: the probe does not show within a pitch of "
                                       "where the mirror was");
    }
    struct placement placement = task_model_placement(model);
    struct registration *in_force = &placement.registrations[model->main_mirror];
    bool moves = registration_move(model, model->main_mirror, *in_force, *found, move) >
                 fmax(LEAST_MOVE, DEVIATIONS * doubt);
    *in_force = *found;
    double degrees = found->rotation * 180 / M_PI;
    result->sky =
        json_pack("{s{s[ff]sfsf}}", "registration", "shift", found->shift.x, found->shift.y,
                  "rotation_deg", degrees, "magnification", found->magnification);
    return (!moves || moved_matrices_make(result, input->snapshot, model, &placement, error)) &&
           task_report(
               result,
               "%s: shift (%.2f, %.2f), rotation %.2f degrees, magnification %.3f, to %.3f pitch",
               moves ? "new matrices" : "the matrices hold", found->shift.x, found->shift.y,
               degrees, found->magnification, doubt);
}

static bool step(const struct task_input *input, struct task_result *result, struct error *error)
{
    struct tracking *state = input->state;
    struct system_model *model = task_model(input->snapshot, 0, error);
    if (!model)
        return false;
    result->probe = true;
    state->unused = LESSER(state->unused + input->frames->fresh, MOST_FRAMES);
    follow_rotation(state, model);
    int frames = registration_frames(input->frames, state->unused);
    bool done = frames >= REGISTRATION_LEAST_FRAMES
                    ? measure(input, model, error) && act(input, model, result, error)
                : state->knows ? act(input, model, result, error)
                               : task_wait_for_frames(result, frames, REGISTRATION_LEAST_FRAMES);
    task_model_release(model);
    return done;
}

static bool check(const struct config *config, struct error *error)
{
    return task_model_check(config, 0, error);
}

const struct task task_registration = {
    .name = "registration",
    .writes = moved_matrices_keys,
    .basis = (const char *const[]){"control.interaction", NULL},
    .check = check,
    .period = 1,
    .states = TASK_STATE(STATE_CLOSED),
    .works_in_doubt = true, /* a mirror out of place is a likely cause */
    .chases = true,
    .after_hold = REGISTRATION_LEAST_FRAMES + 16, /* the mirror has drifted unseen */
    .shares_keys = true,
    .raw_frames = MOST_FRAMES,
    .state_bytes = sizeof(struct tracking),
    .step = step,
};
