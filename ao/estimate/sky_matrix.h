/* An interaction matrix from a star: the model's, fitted to what a probe has shown, and corrected
 * where the two differ beyond the noise. A mirror that the model does not suit keeps its measured
 * columns. */
#pragma once

#include "ao/estimate/probing.h"
#include "ao/model/model.h"

/* It begins as zeros. */
struct sky_matrix {
    struct array matrix; /* (slopes, actuators) */
    struct system_model model;
    struct probing_verdict verdicts[MAX_MIRRORS];
};

/* The matrix so far is the first guess. */
bool sky_matrix_estimate(struct sky_matrix *found, const struct probing *probing,
                         const struct system_layout *layout, const struct model_facts *facts,
                         struct error *error);
void sky_matrix_free(struct sky_matrix *found);

bool sky_matrix_is_modelled(const struct sky_matrix *found, int mirror);

/* The least signal-to-noise of the columns that are not the model's; infinite if all are. */
double sky_matrix_snr(const struct sky_matrix *found, const struct system_layout *layout);

/* Makes an open loop's matrix fit to close the loop on, since a pyramid will then see more.
 * Returns whether there is a pyramid. */
bool sky_matrix_unsaturate(const struct sky_matrix *found, const struct system_layout *layout);
