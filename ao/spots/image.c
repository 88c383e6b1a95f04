#include "ao/spots/image.h"

#include "base/core/common.h"
#include "base/core/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SAMPLES 16384
#define MAX_BLUR_REACH 12 /* px */
#define MOST_DETAIL 4 /* times the noise; a pattern of every second pixel still counts as noise */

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
 * is 0.319 * 6 standard deviations. Clears `*whole` if one is not a whole number. */
static double noise_at_lag(const struct image *image, int lag, bool *whole)
{
    float sample[SAMPLES];
    struct random random = {1};
    for (size_t i = 0; i < SAMPLES; i++) {
        int x = random_below(&random, image->width - 2 * lag);
        int y = random_below(&random, image->height - 2 * lag);
        double sum = 0;
        for (int k = 0; k < 9; k++)
            sum += (k % 3 == 1 ? -2 : 1) * (k / 3 == 1 ? -2.0 : 1.0) *
                   image_at(image, x + k % 3 * lag, y + k / 3 * lag);
        sample[i] = fabs(sum);
        *whole &= sum == floor(sum);
    }
    return values_quantile(sample, SAMPLES, 0.25) / (0.319 * 6);
}

/* The finest lattices leave no neighbouring pixels alike, but pixels a pitch apart are. */
double image_noise(const struct image *image)
{
    int side = LESSER(image->width, image->height);
    if (side < 3)
        return 0;
    bool whole = true;
    double noise = noise_at_lag(image, 1, &whole), least = noise / MOST_DETAIL;
    for (int lag = 4; lag <= 5 && side >= 3 * lag; lag++)
        noise = fmin(noise, fmax(noise_at_lag(image, lag, &whole), least));
    return fmax(noise, whole ? 0.5 : 1e-6 * fabs(image_quantile(image, 0.99)));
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
            add_scaled(row, image->values + (size_t)clamp_index(y + k, image->height) * width,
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
    int left = x, top = y, right = clamp_index(left + 1, image->width);
    int bottom = clamp_index(top + 1, image->height);
    x -= left;
    y -= top;
    return (1 - y) * ((1 - x) * image_at(image, left, top) + x * image_at(image, right, top)) +
           y * ((1 - x) * image_at(image, left, bottom) + x * image_at(image, right, bottom));
}

double image_fall(const struct image *image, point at, point offset)
{
    return image_sample(image, at) -
           (image_sample(image, at + offset) + image_sample(image, at - offset)) / 2;
}

double image_light(const struct image *image, point at, int reach)
{
    int x = lround(creal(at)), y = lround(cimag(at));
    int left = GREATER(x - reach, 0), right = LESSER(x + reach, image->width - 1);
    int top = GREATER(y - reach, 0), bottom = LESSER(y + reach, image->height - 1);
    float rim[4 * MAX_FRAME_SIDE];
    size_t count = 0;
    double sum = 0;
    for (y = top; y <= bottom; y++)
        for (x = left; x <= right; x++) {
            sum += image_at(image, x, y);
            if (x == left || x == right || y == top || y == bottom)
                rim[count++] = image_at(image, x, y);
        }
    return sum - values_quantile(rim, count, 0.5) * (right - left + 1) * (bottom - top + 1);
}

/* A run of pixels at once, since one pixel's values lie a whole frame apart. Returns how many have
 * a mean. */
static size_t average(float *pixels, size_t count, size_t frame_size, size_t frames)
{
    double sums[MAX_FRAME_SIDE] = {0}, counts[MAX_FRAME_SIDE] = {0};
    for (size_t at = 0; at < frames * frame_size; at += frame_size)
        for (size_t i = 0; i < count; i++)
            if (isfinite(pixels[at + i])) {
                sums[i] += pixels[at + i];
                counts[i]++;
            }
    size_t finite = 0;
    for (size_t i = 0; i < count; i++) {
        pixels[i] = counts[i] ? sums[i] / counts[i] : NAN;
        finite += counts[i] > 0;
    }
    return finite;
}

bool image_average_planes(struct image *cube, size_t planes)
{
    size_t size = image_size(cube), finite = 0;
    for (size_t first = 0; first < size; first += MAX_FRAME_SIDE)
        finite += average(cube->values + first, LESSER(MAX_FRAME_SIDE, size - first), size, planes);
    return finite;
}
