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
                        .demand = memory_zeroed(actuators, sizeof(float))};
    return (law->correction && law->past && law->demand) || error_no_memory(error);
}

void law_free(struct law *law)
{
    free(law->correction);
    free(law->past);
    free(law->demand);
}

VECTORISED static void add_scaled(float *restrict sum, const float *restrict values, float scale,
                                  const float *restrict scaled, int count)
{
    for (int i = 0; i < count; i++)
        sum[i] = values[i] + scale * scaled[i];
}

static void prepare(struct law *law)
{
    add_scaled(law->past, law->bias, 1 - law->leak, law->correction, law->actuators);
}

void law_configure(struct law *law, float gain, float leak, const float *bias)
{
    law->gain = gain;
    law->leak = leak;
    law->bias = bias;
    prepare(law);
}

void law_empty(struct law *law)
{
    memset(law->correction, 0, law->actuators * sizeof(float));
    prepare(law);
}

const float *law_demand(struct law *law, const float *product)
{
    add_scaled(law->demand, law->past, -law->gain, product, law->actuators);
    return law->demand;
}

const float *law_held_demand(struct law *law)
{
    add_scaled(law->demand, law->bias, 1, law->correction, law->actuators);
    return law->demand;
}

/* Anti-windup: of what the limits took, only the part that this frame's increment asked for leaves
 * the correction. The rest belongs to a flat or an offset that is still ramping in. */
VECTORISED static void integrate(float *restrict correction, const float *restrict product,
                                 const float *restrict demand, const float *restrict command,
                                 float gain, float leak, int count)
{
    for (int i = 0; i < count; i++) {
        float increment = -leak * correction[i] - gain * product[i];
        float taken = demand[i] - command[i];
        float least = LESSER(increment, 0), most = GREATER(increment, 0);
        taken = GREATER(taken, least);
        taken = LESSER(taken, most);
        correction[i] += increment - taken;
    }
}

void law_advance(struct law *law, const float *product, const float *command)
{
    integrate(law->correction, product, law->demand, command, law->gain, law->leak, law->actuators);
    prepare(law);
}
