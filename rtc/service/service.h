/* The running service, as its clients' threads share it. */
#pragma once

#include "rtc/parameters/store.h"
#include "rtc/service/loop_process.h"

struct service {
    struct store store; /* which a thread has entered, where a comment says "entered" */
    struct instance_lock instance;
    struct watch *watch;
    struct mount_record *mount_records; /* one for each mirror; NULL without a mount */
    pid_t guardian;
    bool memory_wanted;
    int memory_errno;          /* of locking it */
    pthread_mutex_t reopening; /* of mirrors */
};

/* The whole life of the loop's process. It takes the configuration over. */
bool service_run(struct config *config, const struct loop_process *process, struct error *error);

/* What the service's loop is made from, with this setup. */
struct loop_spec service_loop_spec(const struct service *service, const struct setup *setup);

/* If the configuration asks for it: locks what has been mapped so far. */
void service_lock_memory(struct service *service);

/* Entered alone, with a loop that cannot be resumed. The service ends, and its guardian parks. */
void service_give_up(const struct error *cause);

/* Entered. Makes the service end, and answer the connection once it has released everything. */
bool service_stop(int connection, struct error *error);
