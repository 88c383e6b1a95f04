/* The model of the running service's sensors and mirrors. */
#pragma once

#include "ao/model/model.h"
#include "tools/calibrate/calibrate.h"

/* What the service's keys give. */
struct model_facts calibrate_model_facts(struct calibration *run);

/* As model_fit(), with those. */
bool calibrate_fit_model(struct calibration *run, const struct array *interaction,
                         struct system_model *model, struct error *error);
