/* The guardian's watch over its ward. */
#pragma once

#include "config/config.h"
#include "rtc/service/emergency_park.h"
#include "rtc/service/loop_process.h"

struct vigil {
    struct ward *ward;
    pid_t child;
    const struct config *config;
    int64_t freeze_ns, start_ns, stop_ns; /* how long each may take */

    enum phase phase;
    struct takeover *takeover; /* from PHASE_PLANNED on; the caller frees it */
};

/* True when the ward has ended or begun to; false, with the reason, when it must be killed.
 * It logs nothing, as a log can block. */
bool vigil_keep(struct vigil *vigil, struct error *error);
