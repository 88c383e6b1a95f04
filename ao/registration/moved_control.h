/* Carries control matrices that were made for one registration over to another.
 * docs/how-to/registration.md has the arithmetic. Each function makes its first argument, which the
 * caller frees either way. */
#pragma once

#include "ao/registration/recipe.h"

struct moved_control {
    const struct recipe *recipe;

    /* Each may be resident. */
    struct array weighed; /* the new interaction matrix, under least squares */
    struct array pull;    /* (actuators, actuators): of an old command on the new one */
    struct array inverse; /* likewise: of the normal equations, within the span */

    struct array piston; /* a column, if the commands have that beside the span */
};

/* The models differ only in registration, and `interaction` is that of `to`. */
bool moved_control_begin(struct moved_control *moved, const struct recipe *recipe,
                         const struct system_model *from, const struct system_model *to,
                         const struct array *interaction, struct error *error);
void moved_control_free(struct moved_control *moved);

/* `old` is (actuators, slopes), and may be resident. */
bool moved_control_matrix(struct array *control, const struct moved_control *moved,
                          const struct array *old, struct error *error);

/* A law on the modes corrects nothing else, so the piston takes the place of its mirror's
 * last mode. `modes` gets no values if that is done already. */
bool moved_control_modes(struct array *modes, const struct moved_control *moved,
                         const struct array *old, struct error *error);
