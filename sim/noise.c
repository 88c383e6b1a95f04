#include "sim/noise.h"

#include <math.h>

/* Above this mean, a normal value corrected for skew stands in for the exact draw. */
#define EXACT_POISSON_LIMIT 30

/* Box and Muller's method. */
float noise_normal(struct noise *noise)
{
    noise->has_spare = !noise->has_spare;
    if (!noise->has_spare)
        return noise->spare;
    float radius = sqrtf(-2 * logf(1 - random_uniform(&noise->random, 0, 1)));
    float angle = random_uniform(&noise->random, -M_PI, M_PI);
    noise->spare = radius * sinf(angle);
    return radius * cosf(angle);
}

float noise_poisson(struct noise *noise, float mean)
{
    if (mean > EXACT_POISSON_LIMIT) {
        float normal = noise_normal(noise);
        return fmaxf(0, rintf(mean + sqrtf(mean) * normal + (normal * normal - 1) / 6));
    }
    double left = random_uniform(&noise->random, 0, 1);
    if (left < 1 - mean) /* which is below exp(-mean): most pixels are nearly dark */
        return 0;
    int count = 0;
    for (double chance = exp(-(double)mean); left > chance && chance > 0; chance *= mean / ++count)
        left -= chance;
    return count;
}
