/* Exposure, gain and rate, which may change while a camera streams. Any of this may block for
 * seconds. Functions that return int return 0 on success, like a driver's. */
#pragma once

#include "camera/genicam/accepted.h"

/* A dark and a threshold hold for one exposure and gain, so the camera must not choose its own. */
int live_stop_automatics(ArvCamera *camera, struct aortc_error *error);

/* Those of `numbers` that are not NaN. `accepted` has its trigger already. */
int live_set_all(ArvCamera *camera, const double *numbers, const struct accepted *accepted,
                 struct aortc_error *error);

/* Changes one, and reads them all again, since each may limit another. */
int live_change(ArvCamera *camera, enum genicam_key key, double number, struct accepted *accepted,
                struct aortc_error *error);

/* Gives a camera that has returned what it had `before`, where `asked` left that to it. */
int live_restore(ArvCamera *camera, const double *asked, const struct accepted *before,
                 struct accepted *accepted, struct aortc_error *error);
