/* Gives a camera its settings. Any of this may block for seconds. Functions that return int return
 * 0 on success, like a driver's. */
#pragma once

#include "camera/aravis/accepted.h"

/* `accepted` has its link already. */
int configure_camera(ArvCamera *camera, const struct aravis_settings *settings,
                     struct accepted *accepted, struct aortc_error *error);
