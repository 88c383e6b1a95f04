/* What a recording's header says of the service that it came from. */
#pragma once

#include "base/core/json.h"
#include "rtc/service/service.h"

/* `configuration` and `set`, as text. NULL if out of memory. */
json_t *origin_from_config(const struct config *config);

/* It writes the files of the arrays in memory that it names; those of tasks only if asked to. */
json_t *origin_from_service(struct service *service, bool task_arrays);
