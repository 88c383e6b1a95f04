/* From the mirrors' offload keys to the loop's routes. */
#pragma once

#include "rtc/parameters/setup.h"

/* Once the arrays are accepted. */
bool offloads_check(const struct setup *setup, struct error *error);

/* Of a setup that has passed. Its arrays are the setup's. */
struct offload_spec offloads_spec(const struct setup *setup);

/* Fills in the rates, and the mounts' settings. */
void offloads_settings(const struct config *config, struct loop_settings *settings);

/* False for what a set holds of a mount, where the configuration no longer has one. */
bool offloads_take_from_set(const struct config *config, const struct config_key *key);

/* Whether some route that does not lead to a mount has no matrix of its own. */
bool offloads_need_interaction(const struct config *config);

/* Whether some route waits for a calibration, and a warning. */
bool offloads_wait(const struct config *config, struct error *warning);
