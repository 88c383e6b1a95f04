/* How a control matrix was made, as far as it shows that itself. */
#pragma once

#include "ao/model/model.h"

struct recipe {
    /* (actuators, any): the commands that it makes, so its slaves and masks too. It may be
     * resident. */
    struct array span;
    struct matrix uses; /* one row: the square of each of its rows */

    /* The rest holds only for a least-squares inverse. */
    bool least_squares;
    bool may_add_piston;   /* for the caller to set: whether the modes may change with it */
    struct matrix weights; /* one row: of each slope's square */
    struct matrix ignored; /* orthonormal rows of slopes, such as a laser's tilt */
    double damping;        /* Tikhonov's, squared */
};

/* `modes` may have no values. The caller frees the recipe either way. */
bool recipe_find(struct recipe *recipe, const struct system_model *model,
                 const struct array *control, const struct array *interaction,
                 const struct array *modes, struct error *error);
void recipe_free(struct recipe *recipe);

/* Not dead, masked or disabled. */
static inline bool recipe_drives(const struct recipe *recipe, int actuator)
{
    return recipe->uses.values[actuator] > 1e-12;
}

/* Weighs the columns of (slopes, any), which may be resident, in place. */
bool recipe_weigh(const struct recipe *recipe, const struct array *slopes, struct error *error);
