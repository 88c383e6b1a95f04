#include "rtc/loop/snr.h"

#include "base/core/dot.h"
#include "base/core/quantile.h"

#include <float.h>
#include <math.h>

#define SIGMAS 3       /* of its own scatter, by which a patch must beat the noise */
#define CLEAR 25       /* times the noise's power */
#define ROUNDING 1e-4F /* of a level: differences below this are not light */
#define FEWEST_BETWEEN 32
#define RARE 4 /* sigmas */
#define MEMORY_LOOKS 16
#define UNLIKE 0.25F /* a correlation with the memory that any usable box passes */

/* Of the half of normal noise that lies below its mean. */
#define HALF_VARIANCE 0.363F
#define HALF_MEAN 0.798F

struct moments {
    float count, mean, variance;
};

#define GATHER(type)                                                                               \
    for (int i = 0; i < sample->count; i++)                                                        \
    values[i] = (float)((const type *)pixels)[places[i]] - dark[i]

static void gather(const struct snr_sample *sample, int bank, const void *pixels,
                   enum pixel_format format)
{
    float *restrict values = sample->values;
    const float *dark = sample->darks[bank];
    const int *places = sample->pixels;
    if (format == PIXEL_F32)
        GATHER(float);
    else if (format == PIXEL_U8)
        GATHER(uint8_t);
    else if (format == PIXEL_U16)
        GATHER(uint16_t);
    else
        GATHER(int16_t);
}

typedef float lanes __attribute__((vector_size(32), aligned(4), may_alias));
typedef int32_t lane_mask __attribute__((vector_size(32)));
_Static_assert(sizeof(lanes) / sizeof(float) == SNR_LANES, "the values are padded for this");

#define WHERE(mask, values) ((lanes)((mask) & (lane_mask)(values)))
#define TOTAL(v) ((((v)[0] + (v)[4]) + ((v)[2] + (v)[6])) + (((v)[1] + (v)[5]) + ((v)[3] + (v)[7])))

/* Of the values from `low` to `high`, which a NaN is not. Sums are about `origin`, so that a large
 * bias does not cancel. */
VECTORISED static struct moments moments_of(const float *values, int count, float low, float high,
                                            float origin)
{
    const lane_mask lane = {0, 1, 2, 3, 4, 5, 6, 7};
    lanes taken = {0}, sum = {0}, squares = {0};
    for (int i = 0; i < count; i += SNR_LANES) {
        lanes value = *(const lanes *)(values + i);
        lane_mask wanted = (lane < count - i) & (value >= low) & (value <= high);
        lanes offset = WHERE(wanted, value - origin);
        taken += WHERE(wanted, (lanes){0} + 1);
        sum += offset;
        squares += offset * offset;
    }
    float n = TOTAL(taken), mean = TOTAL(sum) / GREATER(n, 1);
    float deviations = TOTAL(squares) - n * mean * mean;
    return (struct moments){n, origin + mean, GREATER(deviations, 0) / GREATER(n - 1, 1)};
}

/* The mean and variance that noise would have whose darker half these values share. */
static struct moments darker_half(const float *values, int count, struct moments all)
{
    struct moments half = moments_of(values, count, -FLT_MAX, all.mean, all.mean);
    half.variance /= HALF_VARIANCE;
    half.mean += HALF_MEAN * sqrtf(half.variance);
    return half;
}

static struct moments whole(const float *values, int count)
{
    return moments_of(values, count, -FLT_MAX, FLT_MAX, isfinite(*values) ? *values : 0);
}

static float power_of(const struct snr_sample *sample, struct moments patch, struct moments between)
{
    float rounding = ROUNDING * fabsf(patch.mean);
    if (patch.count < 1)
        return 0;
    if (sample->by_contrast)
        return GREATER(patch.variance - rounding * rounding, 0) /
               (1 + SIGMAS * sqrtf(2 / patch.count));
    float excess = GREATER(patch.mean - between.mean - rounding, 0) / SIGMAS;
    return excess * excess / (1 / patch.count + (between.count ? 1 / between.count : 0));
}

/* Whether the engine takes the patch for lit. A pyramid's places have no say of their own. */
static bool gives_slopes(const struct snr_sample *sample, const struct sensor_levels *levels,
                         const float *values, int count)
{
    struct moments lit = moments_of(values, count, levels->threshold, FLT_MAX, levels->threshold);
    float flux = lit.count * (lit.mean - levels->threshold);
    return sample->is_pyramid || flux > levels->min_flux * (float)sample->run;
}

struct correlations {
    float same, next;
};

/* Of a patch with its memory, which then takes the patch in. The memory has no mean. */
VECTORISED static struct correlations remember(float *restrict memory, float *restrict values,
                                               int count, struct moments patch)
{
    for (int i = 0; i < count; i++)
        values[i] = fabsf(values[i]) <= FLT_MAX ? values[i] - patch.mean : 0;
    float size = sqrtf(dot(values, values, count)) * sqrtf(dot(memory, memory, count));
    struct correlations found = {0};
    if (isnormal(size))
        found = (struct correlations){dot(values, memory, count) / size,
                                      dot(values, memory + 1, count - 1) / size};
    /* Each frame at one size, so that a bright past does not outlast a faint present. */
    float scale = isnormal(patch.variance) ? 1 / sqrtf(patch.variance) : 0;
    for (int i = 0; i < count; i++)
        memory[i] += (scale * values[i] - memory[i]) * (1.0F / MEMORY_LOOKS);
    return found;
}

/* Returns its power. */
static float add_patch(struct snr *snr, const struct snr_sample *sample, int bank, int index,
                       struct moments between)
{
    int start = sample->starts[index], count = sample->starts[index + 1] - start;
    const struct sensor_levels *levels = &sample->levels[bank];
    float *values = sample->values + start;
    struct moments patch = whole(values, count);
    float power = power_of(sample, patch, between), variance = snr->variance;
    bool has_slopes = gives_slopes(sample, levels, values, count), unlike = false;
    if (sample->by_contrast) {
        variance = darker_half(values, count, patch).variance;
        struct correlations found = remember(sample->memory + start, values, count, patch);
        float share = 1 / (float)snr->patch_count;
        snr->variance += share * variance;
        snr->likeness += share * found.same;
        snr->smoothness += sqrtf(share * patch.count) * found.next;
        unlike = snr->noise > 0 && found.same < UNLIKE && power <= SNR_TOWERING * variance;
    }
    bool dark = unlike || power <= (snr->noise > 0 ? snr->noise : variance);
    bool clear = power > (snr->noise > 0 ? CLEAR * snr->noise : SNR_TOWERING * variance);
    /* With no floor to stop it, noise that now and then passes the threshold is enough. */
    float gap = levels->threshold - patch.mean;
    has_slopes |= levels->min_flux == 0 && gap * gap < RARE * RARE * patch.variance;
    snr->level += patch.mean / (float)snr->patch_count;
    snr->clear |= (uint32_t)(clear && !dark) << index;
    snr->noisy |= (uint32_t)(dark && has_slopes) << index;
    return power;
}

/* The pixels between the boxes, if there are enough. */
static struct moments background(const struct snr_sample *sample)
{
    int first = sample->starts[sample->patch_count], count = sample->count - first;
    const float *values = sample->values + first;
    return count < FEWEST_BETWEEN ? (struct moments){0}
                                  : darker_half(values, count, whole(values, count));
}

struct snr snr_measure(const struct snr_sample *sample, int bank, const void *pixels,
                       enum pixel_format format)
{
    gather(sample, bank, pixels, format);
    struct moments between = background(sample);
    struct snr snr = {.patch_count = sample->patch_count, .by_contrast = sample->by_contrast};
    if (!sample->by_contrast)
        snr.variance = between.count ? between.variance : INFINITY;
    float noise = sample->levels[bank].noise;
    /* Without any of these, nothing tells the boxes' level from the bias. */
    if (noise > 0 && (sample->by_contrast || between.count || sample->has_dark[bank])) {
        snr.noise = fmaxf(noise * noise, FLT_MIN);
        snr.referenced = sample->referenced[bank];
    }
    float powers[SNR_MAX_PATCHES], ranked[SNR_MAX_PATCHES];
    for (int i = 0; i < snr.patch_count; i++)
        ranked[i] = powers[i] = add_patch(&snr, sample, bank, i, between);
    snr.power = quantile_at_rank(ranked, snr.patch_count, 3 * snr.patch_count / 4);
    /* A spot that bad seeing has broken up is unlike its memory too, but not far below the rest. */
    for (int i = 0; i < snr.patch_count; i++)
        snr.noisy &= ~((uint32_t)(CLEAR * powers[i] > snr.power) << i);
    /* A frame that its dark all but cancels shows its own noise. */
    if (snr.noise == 0 && sample->has_dark[bank] && isfinite(snr.variance) &&
        4 * snr.level * snr.level < snr.variance)
        snr.noise = snr.variance;
    return snr;
}
