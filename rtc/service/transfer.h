/* The `transfer` request: C(z) of the law in use, as docs/reference/laws.md defines it. */
#pragma once

#include "base/core/json.h"
#include "rtc/service/service.h"

json_t *transfer_report(struct service *service, const json_t *request, struct error *error);
