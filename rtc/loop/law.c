#include "rtc/loop/law.h"

#include "base/core/common.h"
#include "base/os/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool law_init(struct law *law, int actuators, struct engine *engine, struct error *error)
{
    *law = (struct law){.stage = 1,
                        .actuators = actuators,
                        .past = memory_zeroed(actuators, sizeof(float)),
                        .moving = memory_zeroed(actuators, sizeof(float)),
                        .probed = memory_zeroed(actuators, sizeof(float)),
                        .core = {.engine = engine,
                                 .correction = memory_zeroed(actuators, sizeof(float)),
                                 .drift = memory_zeroed(actuators, sizeof(float))},
                        .next_frame = UINT64_MAX,
                        .stepped_frame = UINT64_MAX};
    return (law->past && law->moving && law->probed && law->core.correction && law->core.drift) ||
           error_no_memory(error);
}

void law_free(struct law *law)
{
    free(law->past);
    free(law->moving);
    free(law->probed);
    free(law->core.correction);
    free(law->core.drift);
}

VECTORISED static void add(float *sum, const float *a, const float *b, int count)
{
    for (int i = 0; i < count; i++)
        sum[i] = a[i] + b[i];
}

VECTORISED static void sum_past(float *restrict past, const float *bias, const float *correction,
                                const float *drift, int count)
{
    for (int i = 0; i < count; i++)
        past[i] = bias[i] + (correction[i] + drift[i]);
}

static void assemble(struct law *law)
{
    law->bias = law->still;
    law->played = NULL;
    if (law->playing) {
        size_t step = (law->frame - law->first_frame) % law->disturbance.steps;
        law->played = law->disturbance.shapes + step * law->actuators;
    }
    const float *added[] = {law->played, law->nudge};
    for (size_t i = 0; i < COUNT_OF(added); i++)
        if (added[i]) {
            add(law->moving, law->bias, added[i], law->actuators);
            law->bias = law->moving;
        }
    law->unprobed = law->bias;
    if (law->probe.size != 0) {
        probe_add(law->probe, law->probed, law->unprobed, law->actuators);
        law->bias = law->probed;
    }
    sum_past(law->past, law->bias, law->core.correction, law->core.drift, law->actuators);
}

static void adopt(struct law_design *design, const struct filter *filter,
                  const struct law_core *old)
{
    if (design->controller->has_filter && design_has_same_lanes(design, old->design))
        cascade_adopt(&design->cascade, filter, &old->design->cascade, old->filter);
    if (design != old->design && design->controller->adopt)
        design->controller->adopt(design, old->design);
}

static void set_scale(struct law *law)
{
    law->scale = (float)(-law->core.gain * law->core.design->direct) * law->stage;
}

static void take_setting(struct law *law, struct law_setting setting)
{
    struct law_core *core = &law->core;
    law->prepared &=
        core->design == setting.design && core->gain == setting.gain && core->leak == setting.leak;
    const struct filter *filter = &setting.design->filters[setting.filter];
    if (core->filter && core->filter != filter)
        adopt(setting.design, filter, core);
    core->design = setting.design;
    core->filter = filter;
    core->gain = setting.gain;
    core->leak = setting.leak;
    set_scale(law);
}

void law_configure(struct law *law, struct law_setting setting, const float *bias,
                   struct disturbance disturbance)
{
    take_setting(law, setting);
    law->still = bias;
    if (disturbance.shapes != law->disturbance.shapes) {
        law->disturbance = disturbance;
        law->playing = false;
        law->first_frame = law->next_frame;
    }
    assemble(law);
}

void law_begin_frame(struct law *law, uint64_t frame)
{
    law->next_frame = frame + 1;
    if (!law->disturbance.shapes || (law->playing && law->frame == frame))
        return;
    law->first_frame = LESSER(law->first_frame, frame);
    law->frame = frame;
    law->playing = true;
    assemble(law);
}

void law_nudge(struct law *law, const float *nudge)
{
    if (nudge == law->nudge)
        return;
    law->nudge = nudge;
    assemble(law);
}

/* A law that is yet to be prepared is assembled then. */
void law_probe(struct law *law, struct probe_mark probe)
{
    bool changes = probe.size != 0 || law->probe.size != 0;
    law->probe = probe;
    if (changes && law->prepared)
        assemble(law);
}

/* An empty state has no drift, so the engine is not needed. */
void law_empty(struct law *law)
{
    struct law_design *design = law->core.design;
    memset(law->core.correction, 0, law->actuators * sizeof(float));
    memset(law->core.drift, 0, law->actuators * sizeof(float));
    if (design->controller->has_filter)
        cascade_empty(&design->cascade);
    if (design->controller->empty)
        design->controller->empty(design);
    law->prepared = true;
    law->stepped_frame = UINT64_MAX;
    assemble(law);
}

/* The part of `value` that lies between 0 and `end`. Without a choice by the sign of `end`, which
 * GCC 13 would turn into a branch. */
static inline float part_towards(float value, float end)
{
    float along = copysignf(1, end) * value, most = fabsf(end);
    along = GREATER(along, 0);
    return copysignf(LESSER(along, most), end);
}

/* By its bits: the compiler turns a choice of floats here into a branch, and the loop scalar. */
static inline float zero_if(bool condition, float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits &= (uint32_t)condition - 1;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

/* Anti-windup: what the limits took leaves the correction, up to this frame's increment. The rest
 * belongs to a flat or an offset that is still ramping in. If the mirror moved by the whole
 * increment, then all of it does, and the loop goes on integrating through the ramp. */
VECTORISED static void integrate(float *restrict correction, struct demand demand,
                                 const float *before, const float *command, const float *drift,
                                 int count)
{
    for (int i = 0; i < count; i++) {
        float increment = demand.scale * demand.change[i] + drift[i];
        float taken = part_towards(demand_at(demand, i) - command[i], increment);
        bool fitted = part_towards(command[i] - before[i], increment) == increment;
        correction[i] += increment - zero_if(fitted, taken);
    }
}

bool law_advance(struct law *law, const float *product, const struct guard *guard)
{
    uint64_t frame = law->next_frame - 1; /* a number that does not rise starts a new sequence */
    struct law_step step = {product, guard_command(guard), law->unprobed,
                            frame > law->stepped_frame ? frame - law->stepped_frame - 1 : 0};
    integrate(law->core.correction, law_demand(law, product), guard_command_before(guard),
              step.command, law->core.drift, law->actuators);
    law->stepped_frame = frame;
    law->frame = law->next_frame; /* a guess, so that its shape is ready in time */
    law->prepared = false;
    const struct controller *controller = law->core.design->controller;
    return !controller->advance || controller->advance(&law->core, &step);
}

void law_transfer(struct law *law, const float *change)
{
    struct law_design *design = law->core.design;
    add(law->core.correction, law->core.correction, change, law->actuators);
    if (design->controller->transfer)
        design->controller->transfer(design, change);
    law->prepared = false;
}

/* The drift is to be made anew, and so has room for the change. */
void law_fade(struct law *law, float kept)
{
    for (int i = 0; i < law->actuators; i++)
        law->core.drift[i] = (kept - 1) * law->core.correction[i];
    law_transfer(law, law->core.drift);
    if (kept == 0)
        law_empty(law);
}

void law_set_stage(struct law *law, float stage)
{
    law->prepared &= stage == law->stage;
    law->stage = stage;
    set_scale(law);
}

bool law_prepare(struct law *law)
{
    if (law->prepared)
        return true;
    law->prepared = true;
    if (!law->core.design->controller->prepare(&law->core))
        return false;
    for (int i = 0; law->stage != 1 && i < law->actuators; i++)
        law->core.drift[i] *= law->stage;
    assemble(law);
    return true;
}
