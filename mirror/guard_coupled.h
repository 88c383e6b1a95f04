/* The limits that tie actuators together: slaves, neighbours and the sum. For the guard alone. */
#pragma once

#include "mirror/guard_limits.h"

struct move {
    const struct guard_limits *limits;
    int actuators;
    const float *last;       /* an allowed command */
    const float *low, *high; /* what each actuator may be next; `last` lies between them */
};

/* Gives the slaves their values. */
void coupled_follow(const struct guard_limits *limits, float *shape);

double coupled_sum(const float *shape, int actuators);
bool coupled_sum_allowed(const struct guard_limits *limits, const float *shape, int actuators);

/* The exact test that every command passes. */
bool coupled_allows(const struct move *move, const float *command);

/* Brings `goal` straight towards the last command, until it lies between low and high. */
void coupled_shorten(const struct move *move, float *goal);

/* Finds an allowed command on the way from the last one to `goal`, which it may alter. At worst
 * that is the last command itself. */
void coupled_approach(const struct move *move, float *goal, float *command);
