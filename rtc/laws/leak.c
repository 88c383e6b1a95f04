#include "rtc/laws/leak.h"

#include "base/core/common.h"

#include <math.h>

VECTORISED void leak_apply(float *restrict change, const float *state, struct leak leaks,
                           float leak, int count)
{
    for (int i = 0; i < count; i++) {
        float limit = leaks.limits ? leaks.limits[i] : INFINITY;
        float kept = GREATER(state[i], -limit);
        kept = LESSER(kept, limit);
        change[i] = (kept - state[i]) - (leaks.leaks ? leaks.leaks[i] : leak) * kept;
    }
}
