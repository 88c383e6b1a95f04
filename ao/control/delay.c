#include "ao/control/delay.h"

#include "base/core/common.h"

#include <math.h>

struct delay_split delay_split(double delay)
{
    return (struct delay_split){(int)floor(delay), delay - floor(delay)};
}

VECTORISED bool delay_blend_all(float *restrict seen, struct delay_split delay, const float *newer,
                                const float *older, int count)
{
    int any = 0;
    for (int i = 0; i < count; i++) {
        seen[i] = (float)delay_blend(delay, newer[i], older[i]);
        any |= seen[i] != 0;
    }
    return any;
}

double delay_of_loop(double stated)
{
    return fmin(fmax(stated, 1), DELAY_MOST);
}

double complex delay_response(double delay, double frequency)
{
    struct delay_split split = delay_split(delay);
    double complex turn = -2 * M_PI * I * frequency;
    return cexp(turn * split.whole) * (1 - split.part + split.part * cexp(turn));
}
