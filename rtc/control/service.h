/* The running service, as its clients' threads share it. */
#pragma once

#include "rtc/control/setup.h"
#include "rtc/guardian/ward.h"

/* Changes of one kind take turns; different kinds do not wait for each other. */
enum turn { TURN_SETTINGS, TURN_SENSOR, TURN_MATRIX, TURN_SHAPES, TURN_CAMERA, TURNS };

struct service {
    struct setup *setup;
    struct loop *loop;
    struct claim claim;
    pid_t guardian;
    bool memory_wanted;
    int memory_errno; /* of locking it */

    pthread_mutex_t config_lock; /* held only briefly, and taken after a turn */
    pthread_mutex_t turns[TURNS];
    int poker; /* the connection whose poke is on the mirror, or -1; under TURN_SHAPES */
};

/* The whole life of the guardian's ward. It takes the configuration over. */
bool service_run(struct config *config, const struct ward *ward, struct error *error);

/* A client's thread uses the service only between these two. It leaves while it reads a file, so
 * that stopping need not wait for that. Entering fails once the service is stopping. */
bool service_enter(struct error *error);
void service_leave(void);

/* Entered. Makes the service end, and answer the connection once it has released everything. */
bool service_stop(int connection, struct error *error);
