#include "rtc/laws/leak.h"

#include "base/core/common.h"

#include <math.h>

VECTORISED void fading_apply(float *restrict change, const float *state, struct fading fading,
                             float leak, int count)
{
    for (int i = 0; i < count; i++) {
        float limit = fading.limits ? fading.limits[i] : INFINITY;
        float kept = GREATER(state[i], -limit);
        kept = LESSER(kept, limit);
        change[i] = (kept - state[i]) - (fading.leaks ? fading.leaks[i] : leak) * kept;
    }
}
