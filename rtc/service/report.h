/* What the service and `aortc check` say about themselves, as JSON. */
#pragma once

#include "rtc/service/service.h"

/* Entered. */
json_t *report_status(struct service *service);

/* The status's `realtime.threads`. */
json_t *report_threads(const struct loop *loop, const struct loop_status *status);

/* A key's value in its own type, or null. */
json_t *report_value(const struct config *config, const struct config_key *key);

/* `width`, `height`, `slopes` and `actuators`. */
json_t *report_geometry(const struct geometry *geometry);

/* `geometry`, `cameras`, `sensors` and `mirrors`, as in the status. */
json_t *report_devices(const struct setup *setup);

/* The replies to `geometry` and `keys`. */
json_t *report_layout(const struct setup *setup);
json_t *report_keys(const struct setup *setup);

/* Adds to each of a status's `cameras` its readings, notes and counts. The first camera's readings
 * and notes are also the status's own. */
void report_cameras(json_t *object, struct service *service, const struct loop_status *status);
