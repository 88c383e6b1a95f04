/* How the sensor and the control matrix see each mode. The large matrices are in single precision,
 * as the loop's are. */
#pragma once

#include "ao/linalg/matrix.h"

struct modal_model {
    int modes, slopes, actuators;

    /* Each may be resident. */
    struct array inverse;      /* (modes, actuators): of the modes */
    struct array from_slopes;  /* (modes, slopes) */
    struct array from_command; /* (modes, actuators): what the sensor measures of a command */
    struct array modes_room;   /* see floats_at_hand() */

    struct matrix reaches; /* one row: the part of a mode that is measured again; 1 unless damped */
    struct matrix weights; /* one row: the mean square of each mode's command */
    struct matrix noises;  /* one row: each mode's variance, for slopes whose noise has one of 1 */
};

/* The arrays are those of control.modes, control.matrix and control.interaction. If the last has no
 * values, the matrix is taken as its exact inverse. The caller frees the zeroed model either way.
 */
bool modal_model_make(struct modal_model *model, const struct array *modes,
                      const struct array *matrix, const struct array *interaction,
                      struct error *error);

/* Much quicker, for other matrices of the same sizes, and the same modes. */
bool modal_model_renew(struct modal_model *model, const struct array *modes,
                       const struct array *matrix, const struct array *interaction,
                       struct error *error);

void modal_model_free(struct modal_model *model); /* leaves it zeroed */
