/* From the mirrors' offload keys to the loop's routes. */
#pragma once

#include "rtc/parameters/setup.h"

/* Once the arrays are accepted. */
bool offloads_check(const struct setup *setup, struct error *error);

/* Of a setup that has passed. Its arrays are the setup's. */
struct offload_spec offloads_spec(const struct setup *setup);

/* Whether some route has no matrix of its own. */
bool offloads_need_interaction(const struct config *config);

/* Whether they then have none, and a warning. */
bool offloads_wait(const struct config *config, struct error *warning);
