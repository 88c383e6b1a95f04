/* Slopes with AVX2. Each lane sums one column of a box; the lanes are added up at the end. */
#include "kernels/cpu/light.h"

#if defined(__x86_64__)
#include <string.h>

#define LANES ROW_PIXELS

/* Narrow boxes of one size go side by side, since one alone leaves the processor waiting on its
 * sums. Their slopes fill one vector. */
#define GROUP_BOXES 4

struct sums {
    __m256 flux;
    __m256 from_left;  /* the moment about the box's first column */
    __m256 from_below; /* the moment about the row under the box, upwards */
};

/* Copies, which the compiler can keep in registers while slopes are stored. */
struct batch {
    struct exposure exposure;
    const float *dark, *flat_field, *reference;
    int box_width, box_height; /* of the boxes in hand */
    int end_row;               /* of the last box */
};

/* Sums eight columns of each box, from its column `left`, whether they belong to it or not. */
SPECIALISED TARGET_AVX2 void sum_lanes(struct sums *lanes, const struct batch *batch,
                                       const struct stream_box *group, int count, int left)
{
    size_t width = batch->exposure.width, corners[GROUP_BOXES];
    for (int i = 0; i < count; i++) {
        corners[i] = group[i].box.y * width + group[i].box.x + left;
        lanes[i] = (struct sums){0};
    }
    /* Another core has just written the pixels, so those of the boxes below are sent for now. */
    size_t bytes = pixel_bytes(batch->exposure.format);
    size_t rows_ahead =
        LESSER(batch->box_height, GREATER(batch->end_row - box_end_row(&group->box), 0));
    const char *below =
        (const char *)batch->exposure.pixels + (*corners + rows_ahead * width) * bytes;
    for (size_t row = 0; row < (size_t)batch->box_height; row++) {
        __builtin_prefetch(below + row * width * bytes);
#pragma GCC unroll 4
        for (int i = 0; i < count; i++) {
            lanes[i].flux += load_light(&batch->exposure, batch->dark, batch->flat_field,
                                        corners[i] + row * width);
            lanes[i].from_below += lanes[i].flux;
        }
    }
}

/* Adds up to eight columns of each box, from its column `x`; column 0 starts the sums afresh. */
SPECIALISED TARGET_AVX2 void add_columns(struct sums *sums, const struct batch *batch,
                                         const struct stream_box *group, int count, int x)
{
    /* The lanes stop at the frame's edge: beyond it lies a row that may not have arrived. */
    int left = count > 1 ? x : LESSER(x, batch->exposure.width - LANES - group->box.x);
    struct sums lanes[GROUP_BOXES];
    sum_lanes(lanes, batch, group, count, left);
    __m256 column = _mm256_setr_ps(0, 1, 2, 3, 4, 5, 6, 7) + (float)left;
    __m256 inside = (__m256)((column >= (float)x) & (column < (float)batch->box_width));
#pragma GCC unroll 4
    for (int i = 0; i < count; i++) {
        __m256 flux = _mm256_and_ps(lanes[i].flux, inside);
        __m256 from_below = _mm256_and_ps(lanes[i].from_below, inside);
        sums[i] = x == 0 ? (struct sums){flux, flux * column, from_below}
                         : (struct sums){sums[i].flux + flux, sums[i].from_left + flux * column,
                                         sums[i].from_below + from_below};
    }
}

/* The sum of a's two halves, then that of b's. */
SPECIALISED TARGET_AVX2 __m256 add_halves(__m256 a, __m256 b)
{
    return _mm256_blend_ps(a, b, 0xf0) + _mm256_permute2f128_ps(a, b, 0x21);
}

SPECIALISED TARGET_AVX2 __m256 add_moments(const struct sums *a, const struct sums *b)
{
    return _mm256_hadd_ps(_mm256_hadd_ps(a->from_left, a->from_below),
                          _mm256_hadd_ps(b->from_left, b->from_below));
}

SPECIALISED TARGET_AVX2 __m256 pairs_of(float x, float y)
{
    return _mm256_setr_ps(x, y, x, y, x, y, x, y);
}

/* x and y of each box, from its centre; in `fluxes`, the box's light beside each. */
SPECIALISED TARGET_AVX2 __m256 find_centroids(const struct batch *batch, const struct sums *sums,
                                              int count, __m256 *fluxes)
{
    const struct sums *a = sums, *b = sums + 1 % count, *c = sums + 2 % count,
                      *d = sums + 3 % count;
    __m256 moments = add_halves(add_moments(a, b), add_moments(c, d));
    __m256 flux =
        _mm256_hadd_ps(_mm256_hadd_ps(a->flux, b->flux), _mm256_hadd_ps(c->flux, d->flux));
    *fluxes = add_halves(_mm256_unpacklo_ps(flux, flux), _mm256_unpackhi_ps(flux, flux));
    __m256 centre = pairs_of((float)(batch->box_width - 1), (float)(batch->box_height + 1)) / 2;
    return (moments / *fluxes - centre) * pairs_of(1, -1);
}

/* `count` is 1, or GROUP_BOXES for boxes that count_grouped() has passed. Returns the light of
 * each box, or that of the one box in every lane. */
SPECIALISED TARGET_AVX2 __m256d measure_group(const struct batch *batch, ptrdiff_t first, int count,
                                              float *slopes)
{
    const struct stream_box *group = &batch->exposure.stream[first];
    struct sums sums[GROUP_BOXES];
    add_columns(sums, batch, group, count, 0);
    for (int x = LANES; count == 1 && x < batch->box_width; x += LANES)
        add_columns(sums, batch, group, count, x);
    __m256 fluxes, centroids = find_centroids(batch, sums, count, &fluxes), reference = {0};
    __m256 lit = (__m256)(fluxes > batch->exposure.levels.min_flux);
    memcpy(&reference, &batch->reference[2 * first], sizeof(float[2]) * count);
    __m256 found = _mm256_and_ps(centroids - reference, lit);
    memcpy(&slopes[2 * first], &found, sizeof(float[2]) * count);
    return _mm256_cvtps_pd(
        _mm_blend_ps(_mm256_castps256_ps128(fluxes), _mm256_extractf128_ps(fluxes, 1), 0xa));
}

/* How many boxes from the first on, in whole groups, have its size and lanes inside the frame. */
static int count_grouped(const struct exposure *exposure, struct span boxes)
{
    const struct box *first = &exposure->stream[boxes.first].box;
    int count = 0;
    for (; first->width <= LANES && count < boxes.end - boxes.first; count++) {
        const struct box *box = &exposure->stream[boxes.first + count].box;
        if (box->width != first->width || box->height != first->height ||
            box->x + LANES > exposure->width)
            break;
    }
    return count - count % GROUP_BOXES;
}

SPECIALISED TARGET_AVX2 double measure_boxes(const struct exposure *exposure, struct span boxes,
                                             float *slopes, enum pixel_format format)
{
    struct batch batch = {.exposure = *exposure,
                          .dark = exposure->sensor->dark,
                          .flat_field = exposure->sensor->flat_field,
                          .reference = exposure->sensor->reference};
    batch.exposure.format = format; /* the same, but a constant */
    __m256d of_groups = {0};
    double of_others = 0;
    for (int i = boxes.first; i < boxes.end;) {
        batch.box_width = exposure->stream[i].box.width;
        batch.box_height = exposure->stream[i].box.height;
        batch.end_row = box_end_row(&exposure->stream[boxes.end - 1].box);
        if (GREATER(batch.box_width, batch.box_height) > LARGEST_SIDE || exposure->width < LANES) {
            of_others += routines_portable.measure(exposure, (struct span){i, i + 1}, slopes);
            i++;
            continue;
        }
        int grouped = count_grouped(exposure, (struct span){i, boxes.end});
        if (grouped == 0)
            of_others += measure_group(&batch, i++, 1, slopes)[0];
        else
            for (int end = i + grouped; i < end; i += GROUP_BOXES)
                of_groups += measure_group(&batch, i, GROUP_BOXES, slopes);
    }
    return of_others + (of_groups[0] + of_groups[1]) + (of_groups[2] + of_groups[3]);
}

TARGET_AVX2 double centroid_measure(const struct exposure *exposure, struct span boxes,
                                    float *slopes)
{
    if (exposure->format == PIXEL_U8)
        return measure_boxes(exposure, boxes, slopes, PIXEL_U8);
    if (exposure->format == PIXEL_U16)
        return measure_boxes(exposure, boxes, slopes, PIXEL_U16);
    if (exposure->format == PIXEL_I16)
        return measure_boxes(exposure, boxes, slopes, PIXEL_I16);
    return measure_boxes(exposure, boxes, slopes, PIXEL_F32);
}
#endif
