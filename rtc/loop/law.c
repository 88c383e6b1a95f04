#include "rtc/loop/law.h"

#include "base/common.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

bool law_init(struct law *law, int actuators, struct error *error)
{
    *law = (struct law){.actuators = actuators,
                        .correction = memory_zeroed(actuators, sizeof(float)),
                        .past = memory_zeroed(actuators, sizeof(float))};
    return (law->correction && law->past) || error_no_memory(error);
}

void law_free(struct law *law)
{
    free(law->correction);
    free(law->past);
}

VECTORISED static void evaluate(float *restrict values, struct demand demand, int count)
{
    for (int i = 0; i < count; i++)
        values[i] = demand_at(demand, i);
}

static void prepare(struct law *law)
{
    evaluate(law->past, (struct demand){law->bias, law->correction, 1 - law->leak}, law->actuators);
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

/* Anti-windup: of what the limits took, only the part that this frame's increment asked for leaves
 * the correction. The rest belongs to a flat or an offset that is still ramping in. */
VECTORISED static void integrate(float *restrict correction, struct demand demand,
                                 const float *command, float leak, int count)
{
    for (int i = 0; i < count; i++) {
        float increment = demand.scale * demand.change[i] - leak * correction[i];
        float taken = demand_at(demand, i) - command[i];
        float least = LESSER(increment, 0), most = GREATER(increment, 0);
        taken = GREATER(taken, least);
        taken = LESSER(taken, most);
        correction[i] += increment - taken;
    }
}

void law_advance(struct law *law, const float *product, const float *command)
{
    integrate(law->correction, law_demand(law, product), command, law->leak, law->actuators);
    prepare(law);
}
