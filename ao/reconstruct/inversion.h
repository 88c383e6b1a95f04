/* What the files of the inversion share. Every matrix here has a row for each actuator or mode. */
#pragma once

#include "ao/reconstruct/reconstructor.h"

struct tie {
    int slave, master;
    double weight;
};

struct inversion {
    const struct reconstructor_request *request;
    struct reconstructor *result;
    struct tie *ties;
    size_t tie_count;
    bool lost[MAX_MIRRORS];        /* one of its actuators is dead or masked */
    struct place *places;          /* of the free actuators alone */
    struct matrix weights, scales; /* one row: of each slope, and of each actuator */
    struct matrix control, modes;  /* so far, of all actuators */
    struct matrix covered;         /* orthonormal weighted slopes that smaller mirrors correct */
};

static inline bool part_has(const struct reconstructor_part *part, int actuator)
{
    return actuator >= part->first && actuator < part->first + part->actuators;
}

/* The largest mirror, to which a basis and a count of modes apply. */
static inline bool part_is_last(const struct inversion *work, const struct reconstructor_part *part)
{
    return part == &work->result->parts[work->result->part_count - 1];
}

/* balance.c: fills the weights, and the scales of mirrors that are inverted as one. */
bool reconstructor_balance(struct inversion *work, bool joint, struct error *error);

/* slaving.c */

/* Fills the roles, the ties, `lost` and the places. */
bool reconstructor_slave_actuators(struct inversion *work, struct error *error);

/* Adds each slave's row to its masters', and empties all but the free ones. */
void reconstructor_gather(const struct inversion *work, const struct reconstructor_part *part,
                          const struct matrix *responses);

/* Gives the actuators that are not free their values, in a (part's actuators, any) view. */
void reconstructor_spread(const struct inversion *work, const struct reconstructor_part *part,
                          const struct matrix *commands, enum matrix_view view);

/* piston_waffle.c: makes orthonormal rows of the shapes that the part must not make. If that
 * takes the Gram matrix of the responses, it is left in `gram`, without those shapes. */
bool reconstructor_find_unseen(const struct inversion *work, struct reconstructor_part *part,
                               const struct matrix *responses, struct matrix *unseen,
                               struct matrix *gram, struct error *error);

/* control_modes.c */

/* Makes the modes that were asked for, without `unseen`, and an orthonormal `frame` of them. Both
 * stay zeroed where the part has no basis but its actuators. */
bool reconstructor_choose_basis(const struct inversion *work, struct reconstructor_part *part,
                                const struct matrix *unseen, struct matrix *modes,
                                struct matrix *frame, struct error *error);

/* Turns orthonormal modes within their own span, until turbulence excites each on its own. */
bool reconstructor_order_by_turbulence(struct matrix *modes, const struct place *places,
                                       struct error *error);

/* solve.c: adds a part's rows to work->control, and its modes to work->modes. */
bool reconstructor_solve(struct inversion *work, struct reconstructor_part *part,
                         struct error *error);
