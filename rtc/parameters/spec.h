/* From a checked setup to the loop's own terms. */
#pragma once

#include "rtc/parameters/setup.h"

/* With unnamed rings, and with devices only after setup_open(). Its arrays are the setup's. */
struct loop_spec setup_loop_spec(const struct setup *setup);

/* The parts that change while running, as the configuration has them. */
struct loop_settings setup_settings(const struct config *config);
struct engine_sensor setup_sensor(const struct setup *setup);
struct disturbance setup_disturbance(const struct array *array, const struct geometry *geometry);
