/* A second process that uses the same GPU as a desktop would, and times its own kernels. */
#pragma once

#include "base/core/error.h"
#include "bench/stats.h"

#include <sys/types.h>

#define NEIGHBOUR_BUSY_US 200
#define NEIGHBOUR_PERIOD_MS 16
#define NEIGHBOUR_SECONDS 2 /* give it enough kernels for a 99th percentile */

/* The process is this program again, as `aortc bench NEIGHBOUR_OPTION DEVICE`. */
#define NEIGHBOUR_OPTION "--as-neighbour"

struct neighbour {
    pid_t process; /* 0 for none */
    int socket;
};

/* Returns once it is ready and idle. It has the caller's cores, and ends with the calling thread at
 * the latest. After a failure too, call neighbour_dismiss(), which also takes a zeroed one. */
bool neighbour_spawn(struct neighbour *neighbour, int device, struct error *error);
void neighbour_dismiss(struct neighbour *neighbour);

/* It works between these two. The times are from each launch to its completion. */
bool neighbour_begin(const struct neighbour *neighbour, struct error *error);
bool neighbour_end(const struct neighbour *neighbour, struct stats *times, struct error *error);

/* The second process's own part. */
bool neighbour_serve(const char *device, struct error *error);
