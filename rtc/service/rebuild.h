/* Gives the running service other boxes. */
#pragma once

#include "rtc/parameters/transaction.h"
#include "rtc/service/service.h"

/* With the service to itself, and a transaction that is complete. Refused while the loop is closed
 * or on hold. If the new engine cannot be made, one for the old boxes is made again. */
bool rebuild_loop(void *service, const struct transaction *transaction, struct error *error);
