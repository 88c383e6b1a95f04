/* Changes to the running service. Each returns once the value is in use, or leaves the old one. */
#pragma once

#include "rtc/service/service.h"

/* Where a client's paths start: relative ones, and those with "~/". Either may be "". */
struct client_folders {
    const char *working, *home;
};

/* Call it without having entered the service. */
bool live_set(struct service *service, const char *key, const char *text,
              struct client_folders folders, struct loop_change *where, struct error *error);

/* Likewise. Loads the current calibration set afresh, all of it or nothing. */
bool live_use_calibration(struct service *service, struct loop_change *where, struct error *error);

/* Entered. A NULL shape takes the poke away. */
bool live_poke(struct service *service, int connection, const float *shape,
               struct loop_change *where, struct error *error);

/* Entered. Takes the poke away if it is this connection's. */
void live_end_poke(struct service *service, int connection);
