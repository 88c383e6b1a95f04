/* What looks at the loop while a row plays: a real `aortc web`, a client that asks it for what the
 * page does and as often, and a real `aortc record --dir`. They attach through the mock service. */
#pragma once

#include "base/os/thread.h"
#include "bench/child.h"

struct clients {
    struct child web, recorder;
    int port;
    char token[64];
    struct thread client;
    atomic_bool stopping, failed;
    atomic_size_t updates;
    int64_t start_ns; /* of the client */
    bool attached;
};

/* Proof that they did look. */
struct client_activity {
    double updates_hz;
    double recorded; /* frames, the warm-up included */
    double unread;   /* those that the recorder was too slow for */
};

/* Returns once both are attached. After a failure too, call clients_stop(). */
bool clients_start(struct clients *clients, struct error *error);

/* Fails if either did. */
bool clients_stop(struct clients *clients, struct client_activity *seen, struct error *error);
