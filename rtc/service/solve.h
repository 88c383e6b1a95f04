/* The request `solve`, which lends the service's solver to a client. A second process on the GPU
 * would delay the loop's frames. */
#pragma once

#include "base/core/error.h"
#include "base/core/json.h"

/* As server_handlers.answer. Once it has accepted the request, it ends the connection. */
json_t *solve_answer(int connection, const json_t *request, struct error *error);
