#include "ao/registration/moves.h"

#include "ao/linalg/vector.h"

#define JUMP 4 /* standard deviations */

bool registration_equal(struct registration a, struct registration b)
{
    return a.shift.x == b.shift.x && a.shift.y == b.shift.y && a.rotation == b.rotation &&
           a.magnification == b.magnification;
}

/* The rms distance of the pupil's points from its centre, in pitches. */
static double lever_of(const struct system_model *model, int mirror)
{
    const struct model_mirror *about =
        &model->mirrors[model->mirrors[mirror].has_bumps ? mirror : model->main_mirror];
    return model->diameter_m / 2 / about->pitch_m * M_SQRT1_2;
}

struct registration registration_moved(const struct system_model *model, int mirror,
                                       struct registration from, const double move[MOVES])
{
    double lever = lever_of(model, mirror);
    return (struct registration){{from.shift.x + move[MOVE_X], from.shift.y + move[MOVE_Y]},
                                 remainder(from.rotation + move[MOVE_TURN] / lever, 2 * M_PI),
                                 from.magnification * exp(move[MOVE_ZOOM] / lever)};
}

double registration_move(const struct system_model *model, int mirror, struct registration from,
                         struct registration to, double move[MOVES])
{
    double lever = lever_of(model, mirror);
    move[MOVE_X] = to.shift.x - from.shift.x;
    move[MOVE_Y] = to.shift.y - from.shift.y;
    move[MOVE_TURN] = lever * remainder(to.rotation - from.rotation, 2 * M_PI);
    move[MOVE_ZOOM] = lever * log(to.magnification / from.magnification);
    return vector_norm(move, MOVES);
}

struct registration registration_turned(const struct model_mirror *mirror, struct registration from,
                                        double angle)
{
    from.rotation = remainder(from.rotation + angle, 2 * M_PI);
    if (!mirror->has_bumps)
        return from;
    struct place centre =
        place_step(ORIGIN, 1 / mirror->pitch_m, affine_apply(mirror->to_plane, ORIGIN));
    from.shift = affine_apply(
        affine_similar(angle, 1, place_step(ORIGIN, -1, centre), place_step(ORIGIN, -1, centre)),
        from.shift);
    return from;
}

void registration_combine(struct registration_estimate *known, const struct system_model *model,
                          int mirror, const struct registration_estimate *fresh)
{
    double move[MOVES];
    bool replaces = false;
    if (!isfinite(fresh->errors[0]))
        return;
    registration_move(model, mirror, known->registration, fresh->registration, move);
    for (int i = 0; i < MOVES; i++)
        replaces |= !isfinite(known->errors[i]) ||
                    fabs(move[i]) > JUMP * hypot(known->errors[i], fresh->errors[i]);
    if (replaces) {
        *known = *fresh;
        return;
    }
    for (int i = 0; i < MOVES; i++) {
        double share = known->errors[i] / hypot(known->errors[i], fresh->errors[i]);
        move[i] *= share * share;
        known->errors[i] = share * fresh->errors[i];
    }
    known->registration = registration_moved(model, mirror, known->registration, move);
}
