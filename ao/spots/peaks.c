#include "ao/spots/peaks.h"

#include "base/core/common.h"

#include <math.h>
#include <stdlib.h>

#define BAND_NOISE_GAIN 0.189 /* of the difference of Gaussians of 1 and 2 pixels */
#define LEAST_SIGNAL_TO_NOISE 2.5
#define RIDGE 0.35F   /* a summit that keeps less of its height is only part of one */
#define DIRECTIONS 12 /* with fewer, a fringe that runs between two of them makes spots */
#define MAX_PEAKS (2 * MAX_SLOPES)

static bool pass_band(struct image *band, const struct image *image, double sigma)
{
    struct image surround;
    if (!image_blur(band, image, sigma) || !image_blur(&surround, image, 2 * sigma))
        return false;
    for (size_t i = 0; i < image_size(band); i++)
        band->values[i] -= surround.values[i];
    free(surround.values);
    return true;
}

/* Of equal neighbours, the last counts. */
static bool is_summit(const float *at, int width)
{
    return *at >= at[-1] && *at > at[1] && *at >= at[-width - 1] && *at >= at[-width] &&
           *at >= at[-width + 1] && *at > at[width - 1] && *at > at[width] && *at > at[width + 1];
}

/* The top of the quadratic through 3 x 3 pixels, or along each axis if it is nearly a ridge. */
static point summit_offset(const float *at, int width)
{
    double x = (at[1] - at[-1]) / 2, y = (at[width] - at[-width]) / 2;
    double xx = 2.0 * *at - at[1] - at[-1], yy = 2.0 * *at - at[width] - at[-width];
    double xy = (at[width - 1] + at[1 - width] - at[width + 1] - at[-width - 1]) / 4;
    double determinant = xx * yy - xy * xy;
    point scaled = (yy * x - xy * y) + I * (xx * y - xy * x);
    return cabs(scaled) < determinant ? scaled / determinant : x / xx + I * (y / yy);
}

/* A summit on a ridge, such as the edge of an amplifier's block, counts only for what it has above
 * the ridge. */
static float strength_at(const struct image *band, int x, int y, double sigma)
{
    const point turn = cexp(I * M_PI / DIRECTIONS);
    point offset = 2.5 * sigma;
    double strength = image_at(band, x, y);
    for (int k = 0; k < DIRECTIONS; k++, offset *= turn)
        strength = fmin(strength, 3 * image_fall(band, x + I * y, offset));
    return strength;
}

static int compare_peaks(const void *a, const void *b)
{
    float first = ((const struct peak *)a)->strength, second = ((const struct peak *)b)->strength;
    return (first < second) - (first > second);
}

static bool list_summits(struct peaks *peaks)
{
    const struct image *band = &peaks->band;
    float weakest = LEAST_SIGNAL_TO_NOISE * peaks->noise;
    peaks->all = malloc((image_size(band) / 4 + 1) * sizeof *peaks->all); /* no two touch */
    if (!peaks->all)
        return false;
    for (int y = 1; y < band->height - 1; y++)
        for (int x = 1; x < band->width - 1; x++) {
            const float *at = band->values + (size_t)y * band->width + x;
            if (*at <= weakest || !is_summit(at, band->width))
                continue;
            float strength = strength_at(band, x, y, peaks->size_px / peaks->binning);
            if (strength <= fmaxf(weakest, RIDGE * *at))
                continue;
            point place = x + I * y + summit_offset(at, band->width);
            peaks->all[peaks->count++] =
                (struct peak){.at = (place + 0.5 + 0.5 * I) * peaks->binning - 0.5 - 0.5 * I,
                              .strength = strength};
        }
    qsort(peaks->all, peaks->count, sizeof *peaks->all, compare_peaks);
    peaks->count = LESSER(peaks->count, MAX_PEAKS);
    return true;
}

static int bucket_of(const struct peaks *peaks, double coordinate, int count)
{
    double bucket = coordinate / peaks->bucket_px;
    return bucket < 0 ? 0 : bucket >= count ? count - 1 : (int)bucket;
}

static bool fill_buckets(struct peaks *peaks)
{
    double side = sqrt((double)image_size(&peaks->band) / (peaks->count + 1));
    peaks->bucket_px = side * peaks->binning;
    peaks->columns = peaks->band.width / side + 1;
    peaks->rows = peaks->band.height / side + 1;
    peaks->buckets = calloc((size_t)peaks->columns * peaks->rows, sizeof *peaks->buckets);
    if (!peaks->buckets)
        return false;
    for (int k = 0; k < peaks->columns * peaks->rows; k++)
        peaks->buckets[k] = -1;
    for (int k = peaks->count - 1; k >= 0; k--) {
        struct peak *peak = &peaks->all[k];
        int bucket = bucket_of(peaks, cimag(peak->at), peaks->rows) * peaks->columns +
                     bucket_of(peaks, creal(peak->at), peaks->columns);
        peak->next = peaks->buckets[bucket];
        peaks->buckets[bucket] = k;
    }
    return true;
}

bool peaks_find(struct peaks *peaks, const struct image *image, int binning, double sigma,
                double frame_noise)
{
    *peaks = (struct peaks){.binning = binning,
                            .size_px = sigma * binning,
                            .frame_noise = frame_noise,
                            .noise = BAND_NOISE_GAIN * frame_noise / (sigma * binning)};
    return pass_band(&peaks->band, image, sigma) && list_summits(peaks) && fill_buckets(peaks);
}

void peaks_free(struct peaks *peaks)
{
    free(peaks->band.values);
    free(peaks->all);
    free(peaks->buckets);
    *peaks = (struct peaks){0};
}

point peaks_binned(const struct peaks *peaks, point at)
{
    return (at + 0.5 + 0.5 * I) / peaks->binning - 0.5 - 0.5 * I;
}

int peaks_above(const struct peaks *peaks, double strength)
{
    int low = 0, high = peaks->count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (peaks->all[middle].strength >= strength)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct peak *peaks_near(const struct peaks *peaks, point at, double radius, double weakest)
{
    int left = bucket_of(peaks, creal(at) - radius, peaks->columns);
    int right = bucket_of(peaks, creal(at) + radius, peaks->columns);
    int bottom = bucket_of(peaks, cimag(at) + radius, peaks->rows);
    struct peak *best = NULL;
    for (int row = bucket_of(peaks, cimag(at) - radius, peaks->rows); row <= bottom; row++)
        for (int column = left; column <= right; column++)
            for (int k = peaks->buckets[row * peaks->columns + column];
                 k >= 0 && peaks->all[k].strength >= weakest; k = peaks->all[k].next) {
                struct peak *peak = &peaks->all[k];
                if (point_dot(peak->at - at, peak->at - at) > radius * radius)
                    continue;
                if (peak->taken)
                    return peak;
                if (!best || peak < best)
                    best = peak;
            }
    return best;
}
