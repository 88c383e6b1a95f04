/* Gives the running service other boxes. */
#pragma once

#include "rtc/control/revision.h"
#include "rtc/control/service.h"

/* With the service to itself, and a revision that is complete. Refused while the loop is closed or
 * on hold. If the new engine cannot be made, one for the old boxes is made again. */
bool rebuild_loop(struct service *service, const struct revision *revision, struct error *error);
