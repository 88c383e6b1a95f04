/* Where the mounts were last sent. A file in shared memory holds that, so the next service at this
 * socket goes on from there, however this one ends. */
#pragma once

#include "rtc/parameters/setup.h"
#include "rtc/service/instance_lock.h"

#include <jansson.h>

/* Gives a record for each mirror, which lasts as long as the process; NULL without a mount. */
bool mount_records_open(struct mount_record **records, const struct setup *setup,
                        const struct instance_lock *instance, struct error *error);

/* Adds to the `mirrors` and the `warnings` of a status. */
void mount_records_report(json_t *status, const struct mount_record *records,
                          const struct setup *setup);
