/* Tells systemd how the service is, as sd_notify(3) lays down. Without systemd it does nothing. */
#pragma once

#include <stdint.h>

/* Such as "READY=1". It never waits. */
void notify_send(const char *news);

/* Feeds the watchdog, if there is one and that is due. */
void notify_alive(int64_t now_ns);
