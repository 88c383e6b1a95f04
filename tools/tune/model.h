/* The running loop, as the tuner needs to know it. */
#pragma once

#include "ao/control/mode.h"
#include "ao/linalg/matrix.h"
#include "tools/calibrate/calibrate.h"

struct tune_model {
    json_t *files;              /* that the matrices were made from */
    struct matrix from_slopes;  /* (modes, slopes) */
    struct matrix from_command; /* (modes, actuators): what the sensor measures of a command */
    struct matrix reaches;      /* one row; see struct mode_loop */
    struct matrix weights;      /* one row: the mean square of each mode's command */

    struct mode_loop loop; /* but for what differs from mode to mode */
    double gain;           /* control.gain */
    double loudest;        /* of control.actuator_gains, and at least 1 */
    struct array leaks;    /* of each mode, or zeroed */
    struct array bias;     /* the flat plus the offsets */
};

/* Fills a zeroed model, or brings one up to date. */
bool tune_model_update(struct tune_model *model, struct calibration *run, struct error *error);
void tune_model_free(struct tune_model *model);

struct mode_loop tune_model_loop(const struct tune_model *model, int mode);
