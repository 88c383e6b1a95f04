/* Gives a camera its settings. Any of this may block for seconds. Functions that return int return
 * 0 on success, like a driver's. */
#pragma once

#include "camera/genicam/connection.h"

/* And reads them back into the connection's `accepted`. */
int configure_camera(struct connection *connection, const struct genicam_settings *settings,
                     struct aortc_error *error);
