/* Runs a vendor's code in a forked child, so that its crash or hang can be reported. Not once a
 * loop runs: a fork would write-protect the pages of the real-time threads. */
#pragma once

#include "base/core/error.h"

/* Waits for `work`, whose standard output goes to standard error. `death` receives what ended it
 * early, such as "crashed: Aborted", or else ERROR_NONE. Fails only if there can be no child. */
bool isolation_run(void (*work)(const void *context), const void *context, struct error *death,
                   struct error *error);

/* Long work says that it has not hung. It does nothing outside such a child. */
void isolation_beat(void);
