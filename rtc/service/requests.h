/* The protocol of docs/reference/control.md. */
#pragma once

#include "rtc/service/service.h"

/* As server_handlers.answer. */
json_t *requests_answer(struct service *service, int connection, const json_t *request,
                        struct error *error);
