#include "rtc/loop/law.h"

#include "base/common.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

bool law_init(struct law *law, int actuators, struct error *error)
{
    *law = (struct law){.actuators = actuators,
                        .correction = memory_zeroed(actuators, sizeof(float)),
                        .past = memory_zeroed(actuators, sizeof(float)),
                        .moving = memory_zeroed(actuators, sizeof(float)),
                        .next_frame = UINT64_MAX};
    return (law->correction && law->past && law->moving) || error_no_memory(error);
}

void law_free(struct law *law)
{
    free(law->correction);
    free(law->past);
    free(law->moving);
}

VECTORISED static void evaluate(float *restrict values, struct demand demand, int count)
{
    for (int i = 0; i < count; i++)
        values[i] = demand_at(demand, i);
}

static void prepare(struct law *law)
{
    law->bias = law->playing ? law->moving : law->still;
    if (law->playing) {
        size_t step = (law->frame - law->first_frame) % law->disturbance.steps;
        const float *shape = law->disturbance.shapes + step * law->actuators;
        evaluate(law->moving, (struct demand){law->still, shape, 1}, law->actuators);
    }
    evaluate(law->past, (struct demand){law->bias, law->correction, 1 - law->leak}, law->actuators);
}

void law_configure(struct law *law, float gain, float leak, const float *bias,
                   struct disturbance disturbance)
{
    law->gain = gain;
    law->leak = leak;
    law->still = bias;
    if (disturbance.shapes != law->disturbance.shapes) {
        law->disturbance = disturbance;
        law->playing = false;
        law->first_frame = law->next_frame;
    }
    prepare(law);
}

void law_begin_frame(struct law *law, uint64_t frame)
{
    law->next_frame = frame + 1;
    if (!law->disturbance.shapes || (law->playing && law->frame == frame))
        return;
    law->first_frame = LESSER(law->first_frame, frame);
    law->frame = frame;
    law->playing = true;
    prepare(law);
}

void law_empty(struct law *law)
{
    memset(law->correction, 0, law->actuators * sizeof(float));
    prepare(law);
}

/* The part of `value` that lies between 0 and `end`. */
static inline float part_towards(float value, float end)
{
    float least = LESSER(end, 0), most = GREATER(end, 0);
    value = GREATER(value, least);
    return LESSER(value, most);
}

/* Anti-windup: what the limits took leaves the correction, up to this frame's increment. The rest
 * belongs to a flat or an offset that is still ramping in. If the mirror moved by the whole
 * increment, then all of it does, and the loop goes on integrating through the ramp. */
VECTORISED static void integrate(float *restrict correction, struct demand demand,
                                 const float *before, const float *command, float leak, int count)
{
    for (int i = 0; i < count; i++) {
        float increment = demand.scale * demand.change[i] - leak * correction[i];
        float taken = part_towards(demand_at(demand, i) - command[i], increment);
        bool fitted = part_towards(command[i] - before[i], increment) == increment;
        correction[i] += increment - taken * (float)!fitted;
    }
}

void law_advance(struct law *law, const float *product, const struct guard *guard)
{
    integrate(law->correction, law_demand(law, product), guard_command_before(guard),
              guard_command(guard), law->leak, law->actuators);
    law->frame = law->next_frame; /* a guess, so that its shape is ready in time */
    prepare(law);
}
