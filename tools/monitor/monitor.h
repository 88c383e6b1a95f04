/* A viewer's link to the service, which mends itself when the service or its rings are replaced.
 * It asks for little, and only when it is asked itself. One thread at a time may use it. */
#pragma once

#include "base/os/affinity.h"
#include "base/os/clock.h"
#include "base/telemetry/telemetry.h"
#include "tools/client.h"
#include "tools/monitor/system.h"

#define MONITOR_PATIENCE_NS (3 * NS_PER_S) /* with a service that does not answer */

struct monitor {
    const char *socket_path; /* as for client_connect(); the rest begins as zeros */

    /* These hold while monitor_refresh() succeeds. */
    struct client *client;
    json_t *status;
    struct system system;
    struct ring *records, *pixels;
    int64_t attached_ns; /* tells one pair of rings from the next */
    unsigned key_changes;

    int64_t status_due_ns, keys_due_ns;
};

/* Brings it up to date, or lets go of everything and says why the service cannot be seen. */
bool monitor_refresh(struct monitor *monitor, struct error *error);

/* After a change: the next refresh asks for everything. */
static inline void monitor_expire(struct monitor *monitor)
{
    monitor->status_due_ns = monitor->keys_due_ns = 0;
}

/* Gives back the rings of a service that has gone, whose memory would otherwise stay taken. */
void monitor_tidy(struct monitor *monitor);

void monitor_close(struct monitor *monitor);
