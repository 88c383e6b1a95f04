/* The model of the running service's sensors and mirrors. */
#pragma once

#include "ao/model/model.h"
#include "tools/calibrate/calibrate.h"

/* As model_fit(), with the facts that the service's keys give. */
bool calibrate_fit_model(struct calibration *run, const struct array *interaction,
                         struct system_model *model, struct error *error);
