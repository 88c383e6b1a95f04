/* The interaction and control matrices for mirrors that have moved. docs/how-to/registration.md has
 * the arithmetic. Each function makes its first argument, which the caller frees either way. */
#pragma once

#include "ao/model/model.h"

/* interaction.c */

/* What the model does not explain of the measured matrix. */
bool moved_rest(struct array *rest, const struct system_model *calibrated,
                const struct array *measured, struct error *error);

/* The model's matrix and that rest, at the model's registration. */
bool moved_interaction(struct array *interaction, const struct system_model *model,
                       const struct array *rest, struct error *error);

/* recipe.c: how a control matrix was made, as far as it shows that itself. */

struct recipe {
    struct array
        span; /* (actuators, any): the commands that it makes, so its slaves and masks too */

    /* The rest holds only for a least-squares inverse. */
    bool least_squares;
    bool may_add_piston;   /* for the caller to set: whether the modes may change with it */
    struct matrix weights; /* one row: of each slope's square */
    struct matrix ignored; /* orthonormal rows of slopes, such as a laser's tilt */
    double damping;        /* Tikhonov's, squared */
};

/* `modes` may have no values. */
bool recipe_find(struct recipe *recipe, const struct system_model *model,
                 const struct array *control, const struct array *interaction,
                 const struct array *modes, struct error *error);
void recipe_free(struct recipe *recipe);

/* Weighs the columns of (slopes, any), in place. */
bool recipe_weigh(const struct recipe *recipe, const struct array *slopes, struct error *error);

/* control.c */

/* Carries matrices that were made for one registration over to another. */
struct carrier {
    const struct recipe *recipe;
    struct array weighed; /* the new interaction matrix, under least squares */
    struct array pull;    /* (actuators, actuators): of an old command on the new one */
    struct array inverse; /* likewise: of the normal equations, within the span */
    struct array piston;  /* a column, if the commands have that beside the span */
};

/* The models differ only in registration, and `interaction` is that of `to`. */
bool carrier_make(struct carrier *carrier, const struct recipe *recipe,
                  const struct system_model *from, const struct system_model *to,
                  const struct array *interaction, struct error *error);
void carrier_free(struct carrier *carrier);

/* `old` is (actuators, slopes). Unless the recipe is least squares, it may be a stack of those. */
bool carrier_carry(struct array *control, const struct carrier *carrier, const struct array *old,
                   struct error *error);

/* A law on the modes corrects nothing else, so the carrier's piston takes the place of its mirror's
 * last mode. `modes` gets no values if that is done already. */
bool carrier_carry_modes(struct array *modes, const struct carrier *carrier,
                         const struct array *old, struct error *error);
