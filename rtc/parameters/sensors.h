/* The sensors' sections: their methods, which keys suit each, and their places in the slopes. */
#pragma once

#include "rtc/parameters/setup.h"

/* Finds each one's camera and method, and refuses keys that would have no effect. */
bool sensors_settle(struct setup *setup, struct error *error);

/* Refuses a key, of any section, that has no effect with its sensor's method. */
bool sensors_check_key(const struct setup *setup, const struct config_key *key,
                       struct error *error);

/* Takes a sensor's table of boxes into the geometry, and moves the slopes of the others up. */
bool sensors_lay_out(struct setup *setup, int sensor, struct error *error);

/* Refuses sensors that have boxes but could give no slopes yet. */
bool sensors_check_ready(const struct setup *setup, struct error *error);

struct sensor_levels sensors_levels(const struct setup *setup, int sensor);
