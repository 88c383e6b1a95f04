/* Control matrices for made-up systems of any size. The caller frees the results either way. */
#pragma once

#include "ao/reconstruct/reconstructor.h"
#include "ao/tomography/minimum_variance.h"

/* With the actuators on a square grid. The request needs its interaction matrix, and no optics. */
bool problem_least_squares(struct reconstructor *result, struct reconstructor_request request,
                           int small_mirror_actuators, struct error *error);

/* Six lasers, three mirrors, nine layers and a field of five directions. The slopes are rounded
 * down to a multiple of 12, and the actuators to one of 3. */
bool problem_minimum_variance(struct minimum_variance *result, int slopes, int actuators,
                              int past_frames, struct error *error);
