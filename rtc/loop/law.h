/* The leaky integrator: c[n] = (1 - leak) c[n-1] - gain product[n], and demand = bias + c[n].
 * All but one multiply-add is worked out between frames. */
#pragma once

#include "mirror/guard.h"

struct law {
    int actuators;
    float gain, leak;
    const float *bias; /* the flat and the offsets */
    float *correction; /* c */
    float *past;       /* the next demand, but for its product */
};

bool law_init(struct law *law, int actuators, struct error *error);
void law_free(struct law *law);

/* Never alters the correction. `bias` is kept. */
void law_configure(struct law *law, float gain, float leak, const float *bias);

void law_empty(struct law *law);

/* The demand for this frame. */
static inline struct demand law_demand(const struct law *law, const float *product)
{
    return (struct demand){law->past, product, -law->gain};
}

/* The demand with the correction as it stands. */
static inline struct demand law_held_demand(const struct law *law)
{
    return (struct demand){law->bias, law->correction, 1};
}

/* Takes this frame into the correction, given the command that its demand became. */
void law_advance(struct law *law, const float *product, const float *command);
