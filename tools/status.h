/* The service's status, for people. */
#pragma once

#include "base/json.h"

void status_print(const json_t *status);
