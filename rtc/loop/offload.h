/* Moves the slow part of one mirror's correction to another, between frames and under any law.
 * docs/how-to/systems.md has the arithmetic. */
#pragma once

#include "rtc/loop/law.h"

struct offload_route {
    int mirror; /* the one that gives, whose rate applies */
    struct guard_span from, to;
    const float *matrix; /* (to, from); NULL to derive it from the interaction matrix */
    bool to_mount;       /* then the giver keeps its shape until the mount has moved */
};

/* No array is kept. */
struct offload_spec {
    int route_count;
    struct offload_route routes[MAX_MIRRORS];
    int slopes, actuators;
    const float *interaction; /* without it, routes that have no matrix do nothing */
};

struct offload_transfer {
    struct offload_route route;
    float *gives; /* (to, from): the receiver's command for the giver's shape */
    float *takes; /* (to, from): the giver's shape for each of the receiver's actuators */
    int rows_per_frame, next_row;
    double sums[MAX_MOUNT_AXES]; /* for a mount: of `gives` times the giver's correction */
    int frames;                  /* in those */
};

struct offload {
    int count, actuators;
    struct offload_transfer transfers[MAX_MIRRORS];
    float change[]; /* of the correction; then the matrices */
};

/* Ordinary threads. `*offload` is NULL if there is nothing to do. Release it with free(). */
bool offload_create(struct offload **offload, const struct offload_spec *spec, struct error *error);

/* Output thread, after law_advance(). `rates` has one for each mirror. */
void offload_step(struct offload *offload, const float *rates, struct law *law,
                  const float *command);

struct offload_due {
    float load[MAX_MOUNT_AXES]; /* the mean of what the givers have held */
    float step[MAX_MOUNT_AXES]; /* the part of it that is to be handed over */
    int frames;
};

/* Adds what has been gathered for a mount since the last call. No rate counts as over `fastest`. */
void offload_collect(struct offload *offload, struct guard_span mount, const float *rates,
                     float fastest, struct offload_due *due);

/* What a limit keeps from the receiver counts as given already, so it never winds up. */
static inline float offload_within_reach(float step, float held_back)
{
    float left = step - held_back;
    return step > 0 ? GREATER(LESSER(left, step), 0) : LESSER(GREATER(left, step), 0);
}
