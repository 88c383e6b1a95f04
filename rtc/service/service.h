/* The running service, as its clients' threads share it. */
#pragma once

#include "rtc/parameters/gains.h"
#include "rtc/service/loop_process.h"

struct service {
    struct setup *setup;
    struct loop *loop;
    struct instance_lock instance;
    struct watch *watch;
    pid_t guardian;
    bool memory_wanted;
    int memory_errno; /* of locking it */

    pthread_mutex_t config_lock; /* held only briefly, and taken after a turn */
    struct gains claimed_gains;  /* of changes on their way, or zeros; under that lock */
    pthread_mutex_t locks[UPDATE_LOCKS];
    pthread_mutex_t reopening; /* of mirrors */
    atomic_int poker;  /* the connection whose poke is on the mirror, or -1; set in TURN_SHAPES */
    atomic_int player; /* likewise, whose sequence is playing */
    float poke[MAX_ACTUATORS];
};

/* The whole life of the loop's process. It takes the configuration over. */
bool service_run(struct config *config, const struct loop_process *process, struct error *error);

/* A client's thread uses the service only between these two. It leaves while it reads a file, so
 * that stopping need not wait for that. Entering fails once the service is stopping. */
bool service_enter(struct error *error);
bool service_enter_alone(struct error *error); /* once the others have left; keeps them out */
void service_leave(void);

/* What the service's loop is made from, with this setup. */
struct loop_spec service_loop_spec(const struct service *service, const struct setup *setup);

/* If the configuration asks for it: locks what has been mapped so far. */
void service_lock_memory(struct service *service);

/* Entered. Logs the latest trip's reason, once. The log may block. */
void service_log_trip(void);

/* Entered alone, with a loop that cannot be resumed. The service ends, and its guardian parks. */
void service_give_up(const struct error *cause);

/* Entered. Makes the service end, and answer the connection once it has released everything. */
bool service_stop(int connection, struct error *error);
