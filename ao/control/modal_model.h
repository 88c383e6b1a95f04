/* How the sensor and the control matrix see each mode. */
#pragma once

#include "ao/linalg/matrix.h"

struct modal_model {
    struct matrix from_slopes;  /* (modes, slopes) */
    struct matrix from_command; /* (modes, actuators): what the sensor measures of a command */
    struct matrix reaches; /* one row: the part of a mode that is measured again; 1 unless damped */
    struct matrix weights; /* one row: the mean square of each mode's command */
};

/* The arrays are those of control.modes, control.matrix and control.interaction. If the last has no
 * values, the matrix is taken as its exact inverse. The caller frees the zeroed model either way.
 */
bool modal_model_make(struct modal_model *model, const struct array *modes,
                      const struct array *matrix, const struct array *interaction,
                      struct error *error);
void modal_model_free(struct modal_model *model); /* leaves it zeroed */
