/* The guardian's watch over the loop's process. */
#pragma once

#include "config/config.h"
#include "rtc/service/emergency_park.h"
#include "rtc/service/loop_process.h"

struct watchdog {
    struct loop_process *process;
    pid_t child;
    const struct config *config;
    int64_t freeze_ns, start_ns, stop_ns; /* how long each may take */

    enum phase phase;
    struct emergency_park *parking; /* from PHASE_PLANNED on; the caller frees it */
};

/* True when the loop process has ended or begun to; false, with the reason, when it must be killed.
 * It logs nothing, as a log can block. */
bool watchdog_run(struct watchdog *watchdog, struct error *error);
