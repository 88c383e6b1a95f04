/* A reference from a star. Seconds of turbulence do not average out: what is left of them, most of
 * it in the lowest modes, would be a lasting error of the closed loop. So each mode of the mean
 * slopes is kept only as far as the sensor's own faults are a likelier cause than the air. */
#pragma once

#include "ao/linalg/matrix.h"
#include "base/layout/system_layout.h"

struct sky_reference {
    const struct system_layout *layout;
    const struct array *interaction; /* (slopes, actuators) */
    const struct array *control;     /* (actuators, slopes) */
    const struct array *modes;       /* (actuators, modes) */

    const struct matrix *means; /* (blocks, slopes) */
};

/* Appends each block's mean slopes, as if the mirrors had stayed at `bias` and nothing had been
 * `taken_off`. A row of `blocks` has the mean slopes and then the mean command. */
bool sky_reference_add_means(struct matrix *means, const struct matrix *blocks,
                             const struct array *interaction, const float *bias,
                             const float *taken_off, struct error *error);

/* Fills the joined slopes. */
bool sky_reference_make(float *reference, const struct sky_reference *from, struct error *error);
