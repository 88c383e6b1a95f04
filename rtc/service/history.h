/* Saves the seconds before each trip, from the telemetry rings into the folder service.trips.
 * The disk is touched only by threads that nobody waits for, and every failure is a warning. */
#pragma once

#include "rtc/service/service.h"

/* Watches the service's loop for trips, until history_stop(), which takes a last look. The loop
 * may then be destroyed, or resumed and watched again. Stopping does nothing if this was not
 * called. */
void history_start(struct service *service);
void history_stop(void);

/* Begins to save what a dead loop left in the instance's rings, whose names may then be removed. */
void history_save_remains(const struct instance_lock *instance, const struct config *config,
                          const struct watch *left, const char *reason);

/* Last of all before the process ends: gives the files being saved a few seconds to finish. */
void history_wait(void);
