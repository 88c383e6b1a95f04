/* The running loop, as the tuner needs to know it. */
#pragma once

#include "ao/control/tuning.h"
#include "tools/calibrate/calibrate.h"

/* It begins zeroed. */
struct tune_model {
    json_t *files; /* that `modal` was made from */
    struct modal_model modal;
    struct array bias; /* the flat plus the offsets */

    /* The law, less what an earlier tuning has put there. Its arrays are these. */
    struct tuning_request request;
    struct array filter, vibrations, optical_gains, mode_leaks, actuator_gains, actuator_leaks;
};

/* Each fills its part, or brings it up to date. The law needs the matrices. */
bool tune_model_ask_matrices(struct tune_model *model, struct calibration *run,
                             struct error *error);
bool tune_model_ask_law(struct tune_model *model, struct calibration *run, struct error *error);

/* Fails if other matrices have been put into use since. */
bool tune_model_check_matrices(const struct tune_model *model, const struct calibration *run,
                               struct error *error);

void tune_model_free(struct tune_model *model);
