/* A minimum-variance matrix needs the law `pol`, without a leak. Both come and go with it. */
#pragma once

#include "config/config.h"

/* Whether the loop runs so. */
bool method_uses_the_model(const struct config *config);
bool method_is_plain(const struct config *config); /* or not */

/* Once control.method has changed. Least squares has the configured law, leak and gain again. */
bool method_bring_law(struct config *config, struct error *error);

/* At start, and with each set: takes the method from the file of control.matrix. */
bool method_follow_matrix(struct config *config, struct error *error);
