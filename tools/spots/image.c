#include "tools/spots/image.h"

#include "base/common.h"
#include "base/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SAMPLES 16384
#define AROUND 8
#define MAX_BLUR_REACH 12 /* px */
#define SPIKE_RATIO 5     /* of its height to the spread of its neighbours; a spot has under 4.5 */
#define LARGEST 1e30F     /* leaves room for sums */

static int clamp(int value, int count)
{
    return value < 0 ? 0 : value >= count ? count - 1 : value;
}

static int compare_floats(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

double values_quantile(float *values, size_t count, double fraction)
{
    if (count == 0)
        return 0;
    qsort(values, count, sizeof *values, compare_floats);
    return values[lround(fraction * (count - 1))];
}

bool image_create(struct image *image, int width, int height)
{
    *image = (struct image){width, height, calloc((size_t)width * height + 1, sizeof(float))};
    return image->values;
}

/* At random, since a stride could keep step with the lattice. */
double image_quantile(const struct image *image, double fraction)
{
    float sample[SAMPLES];
    struct random random = {1};
    size_t size = image_size(image), count = 0;
    for (size_t i = 0; i < LESSER(size, SAMPLES); i++) {
        float value = image->values[size <= SAMPLES ? i : (size_t)random_below(&random, size)];
        if (isfinite(value))
            sample[count++] = value;
    }
    return values_quantile(sample, count, fraction);
}

/* Second differences along both axes see neither slopes nor rows and columns. Their lower quartile
 * is 0.319 * 6 standard deviations. */
double image_noise(const struct image *image)
{
    if (image->width < 3 || image->height < 3)
        return 0;
    float sample[SAMPLES];
    struct random random = {1};
    bool whole = true;
    for (size_t i = 0; i < SAMPLES; i++) {
        int x = random_below(&random, image->width - 2);
        int y = random_below(&random, image->height - 2);
        double sum = 0;
        for (int k = 0; k < 9; k++)
            sum += (k % 3 == 1 ? -2 : 1) * (k / 3 == 1 ? -2.0 : 1.0) *
                   image_at(image, x + k % 3, y + k / 3);
        sample[i] = fabs(sum);
        whole &= sum == floor(sum);
    }
    double rounding = whole ? 0.5 : 1e-6 * fabs(image_quantile(image, 0.99));
    return fmax(values_quantile(sample, SAMPLES, 0.25) / (0.319 * 6), rounding);
}

/* Mirrored at the edges, so that a pixel is never its own neighbour. */
static void gather_around(const struct image *image, int x, int y, float around[AROUND])
{
    int left = clamp(abs(x - 1), image->width), up = clamp(abs(y - 1), image->height);
    int right = x + 1 < image->width ? x + 1 : left, down = y + 1 < image->height ? y + 1 : up;
    const int xs[AROUND] = {left, x, right, left, right, left, x, right};
    const int ys[AROUND] = {up, up, up, y, y, down, down, down};
    for (int k = 0; k < AROUND; k++)
        around[k] = image_at(image, xs[k], ys[k]);
}

/* By a network, which has no branches to mispredict. */
static void sort_around(float around[AROUND])
{
    static const char pairs[] = "02134657041526370123456724351436123456";
#pragma GCC unroll 19
    for (size_t k = 0; k < sizeof pairs - 1; k += 2) {
        float *a = &around[pairs[k] - '0'], *b = &around[pairs[k + 1] - '0'];
        float low = LESSER(*a, *b), high = GREATER(*a, *b);
        *a = low;
        *b = high;
    }
}

static float fill_in(const struct image *image, int x, int y, float otherwise)
{
    float around[AROUND];
    gather_around(image, x, y, around);
    double sum = 0, count = 0;
    for (int k = 0; k < AROUND; k++)
        if (fabsf(around[k]) < LARGEST) {
            sum += around[k];
            count++;
        }
    return count ? sum / count : otherwise;
}

bool image_mend(struct image *mended, const struct image *image)
{
    if (!image_create(mended, image->width, image->height))
        return false;
    float background = fmax(-LARGEST, fmin(image_quantile(image, 0.25), LARGEST));
    float *to = mended->values;
    for (int y = 0; y < image->height; y++)
        for (int x = 0; x < image->width; x++) {
            float value = image_at(image, x, y);
            *to++ = fabsf(value) < LARGEST ? value : fill_in(image, x, y, background);
        }
    return true;
}

static float unless_spike(float value, const float sorted[AROUND])
{
    float low = sorted[1], high = sorted[AROUND - 2];
    bool hot = value - high > SPIKE_RATIO * (high - sorted[0]);
    bool cold = low - value > SPIKE_RATIO * (sorted[AROUND - 1] - low);
    return hot || cold ? (sorted[3] + sorted[4]) / 2 : value;
}

static float median_of_nine(float value, const float sorted[AROUND])
{
    return LESSER(GREATER(value, sorted[3]), sorted[4]);
}

static bool filter_by_rank(struct image *filtered, const struct image *image,
                           float (*choose)(float value, const float sorted[AROUND]))
{
    if (!image_create(filtered, image->width, image->height))
        return false;
    float *to = filtered->values, around[AROUND];
    for (int y = 0; y < image->height; y++)
        for (int x = 0; x < image->width; x++) {
            gather_around(image, x, y, around);
            sort_around(around);
            *to++ = choose(image_at(image, x, y), around);
        }
    return true;
}

bool image_despike(struct image *despiked, const struct image *image)
{
    return filter_by_rank(despiked, image, unless_spike);
}

bool image_median(struct image *median, const struct image *image)
{
    return filter_by_rank(median, image, median_of_nine);
}

static VECTORISED void add_scaled(float *restrict to, const float *restrict from, float weight,
                                  int count)
{
    for (int i = 0; i < count; i++)
        to[i] += weight * from[i];
}

bool image_blur(struct image *blurred, const struct image *image, double sigma_px)
{
    int width = image->width, reach = LESSER((int)ceil(3 * sigma_px), MAX_BLUR_REACH);
    float weights[2 * MAX_BLUR_REACH + 1] = {0}, total = 0;
    for (int k = -reach; k <= reach; k++)
        total += weights[k + reach] = exp(-k * k / (2 * sigma_px * sigma_px));
    if (!image_create(blurred, width, image->height))
        return false;
    float padded[MAX_FRAME_SIDE + 2 * MAX_BLUR_REACH], *row = padded + reach;
    for (int y = 0; y < image->height; y++) {
        memset(row, 0, width * sizeof *row);
        for (int k = -reach; k <= reach; k++)
            add_scaled(row, image->values + (size_t)clamp(y + k, image->height) * width,
                       weights[k + reach] / total, width);
        for (int k = 1; k <= reach; k++) {
            row[-k] = row[0];
            row[width - 1 + k] = row[width - 1];
        }
        for (int k = -reach; k <= reach; k++)
            add_scaled(blurred->values + (size_t)y * width, row + k, weights[k + reach] / total,
                       width);
    }
    return true;
}

bool image_halve(struct image *half, const struct image *image)
{
    if (!image_create(half, image->width / 2, image->height / 2))
        return false;
    float *to = half->values;
    for (int y = 0; y + 1 < image->height; y += 2)
        for (int x = 0; x + 1 < image->width; x += 2)
            *to++ = (image_at(image, x, y) + image_at(image, x + 1, y) + image_at(image, x, y + 1) +
                     image_at(image, x + 1, y + 1)) /
                    4;
    return true;
}

double image_margin(const struct image *image, point at)
{
    return fmin(fmin(creal(at), image->width - 1 - creal(at)),
                fmin(cimag(at), image->height - 1 - cimag(at)));
}

double image_sample(const struct image *image, point at)
{
    double x = fmin(fmax(creal(at), 0), image->width - 1);
    double y = fmin(fmax(cimag(at), 0), image->height - 1);
    int left = x, top = y, right = clamp(left + 1, image->width);
    int bottom = clamp(top + 1, image->height);
    x -= left;
    y -= top;
    return (1 - y) * ((1 - x) * image_at(image, left, top) + x * image_at(image, right, top)) +
           y * ((1 - x) * image_at(image, left, bottom) + x * image_at(image, right, bottom));
}
