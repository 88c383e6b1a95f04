/* The correction c under any law, and the demand that it makes: bias + c. All but one multiply-add
 * is worked out between frames, by the law's controller (rtc/laws/controller.h). A closed frame is
 *
 *     law_prepare()  law_begin_frame()  guard_send(law_demand())  law_advance()
 */
#pragma once

#include "base/telemetry/probe.h"
#include "mirror/guard.h"
#include "rtc/laws/controller.h"

/* Shapes that join the bias, one for each camera frame, over and over. */
struct disturbance {
    float *shapes; /* (steps, actuators), or NULL */
    size_t steps;
};

/* A design, and the one of its filters that is tuned for this gain and leak. */
struct law_setting {
    struct law_design *design;
    int filter;
    float gain, leak;
};

struct law {
    float *past; /* the next demand, but for its product */
    float scale; /* of the product */
    float stage; /* the part of each step that is taken: 1, but while it closes by stages */
    int actuators;
    uint64_t next_frame; /* after the last one seen; UINT64_MAX before the first */
    struct disturbance disturbance;
    bool playing;
    uint64_t first_frame, frame;

    const float *bias;           /* `still`, or `moving` while there is more */
    const float *still;          /* the flat and the offsets */
    float *moving;               /* with the disturbance's shape for `frame`, and the nudge */
    const float *played, *nudge; /* those two, or NULL */

    struct probe_mark probe; /* within the bias */
    const float *unprobed;   /* the bias without it */
    float *probed;

    struct law_core core;
    bool prepared;          /* the drift suits the state and the setting */
    uint64_t stepped_frame; /* the last one taken into the correction; UINT64_MAX for none */
};

bool law_init(struct law *law, int actuators, struct engine *engine, struct error *error);
void law_free(struct law *law);

/* Never alters the correction. The design and the arrays are kept, and the old design is done with.
 * A new disturbance begins with the next frame. */
void law_configure(struct law *law, struct law_setting setting, const float *bias,
                   struct disturbance disturbance);

/* Comes before each frame's demand. The disturbance goes by the camera's numbers, so that it stays
 * in step when frames are lost. */
void law_begin_frame(struct law *law, uint64_t frame);

/* Adds a shape to the bias from the next frame on, or with NULL takes it away. It is kept. */
void law_nudge(struct law *law, const float *nudge);

/* Likewise, but pseudo-open-loop control knows of it. With a size of 0 there is none. */
void law_probe(struct law *law, struct probe_mark probe);

void law_empty(struct law *law);

/* The demand for this frame. */
static inline struct demand law_demand(const struct law *law, const float *product)
{
    return (struct demand){law->past, product, law->scale};
}

/* The demand with the correction as it stands. */
static inline struct demand law_held_demand(const struct law *law)
{
    return (struct demand){law->bias, law->core.correction, 1};
}

/* Takes this frame into the correction, once the guard has sent its demand and the engine has
 * finished. False if the engine has failed. */
bool law_advance(struct law *law, const float *product, const struct guard *guard);

/* Adds to the correction between frames, as offloading does. */
void law_transfer(struct law *law, const float *change);

/* Keeps only a part of the correction. With 0 it is law_empty(). */
void law_fade(struct law *law, float kept);

void law_set_stage(struct law *law, float stage);

/* Whether law_prepare() has to wait until the engine has no job. */
static inline bool law_needs_engine(const struct law *law)
{
    return !law->prepared && (law->core.design->lanes_are_modes || law->core.design->sees_commands);
}

/* Gets the next demand ready, unless it is. False if the engine has failed. */
bool law_prepare(struct law *law);
