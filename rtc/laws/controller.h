/* The one interface of the control laws. Each is
 *
 *     c[n] = c[n-1] + drift[n] - gain * direct * product[n]
 *
 * where the drift depends only on the past. rtc/loop/law.c does that sum, with the bias and the
 * anti-windup. A controller says what to fold into the matrix, and works out the drift between
 * frames. To add a law: a file like modal.c, a row in design.c, and a name in ao/control/law_spec.c
 * and config/keys.c. */
#pragma once

#include "ao/control/cascade.h"
#include "kernels/engine.h"

/* The side matrices. A law works in *lanes*: its modes if it has these two, else the actuators. */
enum law_side {
    SIDE_TO_MODES,
    SIDE_FROM_MODES,
    SIDE_SEEN, /* from a command to the lanes, by way of the sensor and the control matrix */
    SIDE_PAST, /* the first of control.prediction, from lanes to lanes */
    LAW_SIDES = SIDE_PAST + PREDICTION_MOST_FRAMES,
};

#define DESIGN_MAX_ARRAYS 20

/* A law made ready to run, with room for its state. An ordinary thread makes one for each change;
 * once it is published, the state is the output thread's. */
struct law_design {
    const struct controller *controller;
    const char *lack; /* see law_lack(); the controller is then a stand-in that corrects nothing */
    int actuators, lanes;
    bool lanes_are_modes, sees_commands; /* which sides it needs */
    int past_frames;
    int sides[LAW_SIDES]; /* the engine's numbers for them */

    /* The engine has diag(actuator_gains) . modes . diag(weights) . pinv(modes) . matrix. */
    int mode_count;        /* 0 unless they are in use */
    float *weights;        /* or NULL */
    float *actuator_gains; /* or NULL */
    double direct;
    float folded_gain;   /* about what those two leave of the product */
    int settling_frames; /* within which the sensor sees all of a command */

    struct filter filters[2]; /* one in use, one being tuned; if the law has them */
    struct cascade cascade;
    void *own; /* the controller's */

    void *arrays[DESIGN_MAX_ARRAYS];
    int array_count;
    bool out_of_memory;
};

/* A law in use. */
struct law_core {
    struct law_design *design;
    const struct filter *filter;
    struct engine *engine;
    float gain, leak;
    float *correction, *drift;
};

/* A frame that has been answered in closed loop. */
struct law_step {
    const float *product;
    const float *command, *bias; /* as it left the guard; what of it was not the law's */
    uint64_t missed;             /* camera frames since the step before */
};

/* Only `create` and `prepare` must be there. Those that yield false have seen the engine fail. */
struct controller {
    bool has_filter; /* then the design has it, and a cascade on its lanes that is looked after */

    /* Ordinary thread. Says what the lanes are, and fills `own` by design_array(). */
    void (*create)(struct law_design *design, const struct law_spec *spec);

    /* The rest is for the output thread. These three never use the engine. */
    void (*adopt)(struct law_design *design, const struct law_design *old);
    void (*empty)(struct law_design *design);
    void (*transfer)(struct law_design *design, const float *change); /* made to the correction */

    bool (*advance)(const struct law_core *core, const struct law_step *step);
    bool (*prepare)(const struct law_core *core); /* the drift; again after any change */
};

extern const struct controller law_integrator, law_modal, law_iir, law_pol;

/* Zeroed memory that goes with the design. NULL after a failure, which the design notes. */
void *design_array(struct law_design *design, size_t count, size_t size);

/* A copy that goes with the design, or NULL for NULL. */
float *design_copy(struct law_design *design, const float *values, size_t count);

/* For each lane, what gives P r from the product's lane: 0 for a mode that is switched off. */
double *design_unfolding(struct law_design *design);

static inline bool design_has_same_lanes(const struct law_design *a, const struct law_design *b)
{
    return a->controller == b->controller && a->lanes_are_modes == b->lanes_are_modes &&
           (!a->lanes_are_modes || a->sides[SIDE_TO_MODES] == b->sides[SIDE_TO_MODES]);
}

static inline bool law_multiply(const struct law_core *core, enum law_side side,
                                const float *vector, float *result)
{
    return engine_multiply_side(core->engine, core->design->sides[side], vector, result);
}

/* A vector in lanes: itself, or `room`. NULL if the engine has failed. */
static inline const float *law_to_lanes(const struct law_core *core, const float *vector,
                                        float *room)
{
    if (!core->design->lanes_are_modes)
        return vector;
    return law_multiply(core, SIDE_TO_MODES, vector, room) ? room : NULL;
}

static inline const float *law_from_lanes(const struct law_core *core, const float *lanes,
                                          float *room)
{
    if (!core->design->lanes_are_modes)
        return lanes;
    return law_multiply(core, SIDE_FROM_MODES, lanes, room) ? room : NULL;
}
