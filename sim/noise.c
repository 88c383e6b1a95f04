#include "sim/noise.h"

#include <math.h>

/* Above this mean, a normal value corrected for skew stands in for the exact draw. */
#define EXACT_POISSON_LIMIT 30

/* Leva's ratio of uniforms: exact, and two ellipses spare nearly every logarithm. */
float noise_normal(struct random *random)
{
    for (;;) {
        uint64_t bits = random_bits(random);
        float u = ((uint32_t)bits + 0.5F) * 0x1p-32F;
        float v = (int32_t)(bits >> 32) * (1.7156F * 0x1p-32F);
        float x = u - 0.449871F, y = fabsf(v) + 0.386595F;
        float ellipse = x * x + y * (0.196F * y - 0.25472F * x);
        if (ellipse < 0.27597F || (ellipse < 0.27846F && v * v <= -4 * u * u * logf(u)))
            return v / u;
    }
}

float noise_poisson(struct random *random, float mean)
{
    if (mean > EXACT_POISSON_LIMIT) {
        float normal = noise_normal(random);
        return fmaxf(0, rintf(mean + sqrtf(mean) * normal + (normal * normal - 1) / 6));
    }
    double left = random_uniform(random, 0, 1);
    if (left < 1 - mean) /* which is below exp(-mean): most pixels are nearly dark */
        return 0;
    int count = 0;
    for (double chance = exp(-(double)mean); left > chance && chance > 0; chance *= mean / ++count)
        left -= chance;
    return count;
}
