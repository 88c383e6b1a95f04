/* The leaky integrator: c[n] = (1 - leak) c[n-1] - gain product[n], and demand = bias + c[n].
 * All but one multiply-add is worked out between frames. */
#pragma once

#include "mirror/guard.h"

/* Shapes that join the bias, one for each camera frame, over and over. */
struct disturbance {
    float *shapes; /* (steps, actuators), or NULL */
    size_t steps;
};

struct law {
    int actuators;
    float gain, leak;
    const float *bias; /* `still`, or `moving` while a disturbance plays */
    float *correction; /* c */
    float *past;       /* the next demand, but for its product */

    const float *still; /* the flat and the offsets */
    float *moving;      /* with the disturbance's shape for `frame` */
    struct disturbance disturbance;
    bool playing;
    uint64_t first_frame, frame;
    uint64_t next_frame; /* after the last one seen; UINT64_MAX before the first */
};

bool law_init(struct law *law, int actuators, struct error *error);
void law_free(struct law *law);

/* Never alters the correction. The arrays are kept. A new disturbance begins with the next frame.
 */
void law_configure(struct law *law, float gain, float leak, const float *bias,
                   struct disturbance disturbance);

/* Comes before each frame's demand. The disturbance goes by the camera's numbers, so that it stays
 * in step when frames are lost. */
void law_begin_frame(struct law *law, uint64_t frame);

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

/* Takes this frame into the correction, once the guard has sent its demand. */
void law_advance(struct law *law, const float *product, const struct guard *guard);
