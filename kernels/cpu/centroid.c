/* Slopes with AVX2. Each lane sums one column of a box; the lanes are added up at the end. */
#include "kernels/cpu/routines.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define LANES 8

/* Up to this side, sums in single precision keep a slope within about 1e-5 px. */
#define LARGEST_SIDE 64

/* Moments are about the box's centre. */
struct sums {
    __m256 flux, moment_x, moment_y;
};

SPECIALISED TARGET_AVX2 __m256 load_pixels(const void *pixels, size_t at, enum pixel_format format)
{
    if (format == PIXEL_F32)
        return _mm256_loadu_ps((const float *)pixels + at);
    if (format == PIXEL_U8)
        return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadu_si64((const char *)pixels + at)));
    __m128i words = _mm_loadu_si128((const __m128i_u *)((const uint16_t *)pixels + at));
    return _mm256_cvtepi32_ps(format == PIXEL_U16 ? _mm256_cvtepu16_epi32(words)
                                                  : _mm256_cvtepi16_epi32(words));
}

SPECIALISED TARGET_AVX2 __m256 load_light(const struct exposure *exposure, size_t at,
                                          enum pixel_format format)
{
    const struct stored_sensor *sensor = exposure->sensor;
    __m256 signal = load_pixels(exposure->pixels, at, format) - _mm256_loadu_ps(sensor->dark + at);
    __m256 light = _mm256_fmsub_ps(signal, _mm256_loadu_ps(sensor->flat_field + at),
                                   _mm256_set1_ps(sensor->threshold));
    return _mm256_max_ps(light, _mm256_setzero_ps()); /* the second operand, for NaN */
}

/* Adds up to eight of the box's columns, from the frame's column `x`. */
SPECIALISED TARGET_AVX2 void add_columns(struct sums *sums, const struct exposure *exposure,
                                         const struct box *box, int x, enum pixel_format format)
{
    /* The lanes stop at the frame's edge: beyond it lies a row that may not have arrived. */
    int left = LESSER(x, exposure->width - LANES);
    size_t at = (size_t)box->y * exposure->width + left;
    __m256 flux = {0}, moment_y = {0}, y = _mm256_set1_ps(0.5F * (float)(1 - box->height));
    for (int row = 0; row < box->height; row++, at += exposure->width, y += 1) {
        __m256 light = load_light(exposure, at, format);
        flux += light;
        moment_y = _mm256_fmadd_ps(light, y, moment_y);
    }
    __m256 lane = _mm256_setr_ps(0, 1, 2, 3, 4, 5, 6, 7) + (float)(left - box->x);
    __m256 inside = (__m256)((lane >= (float)(x - box->x)) & (lane < (float)box->width));
    flux = _mm256_and_ps(flux, inside);
    sums->flux += flux;
    sums->moment_x += flux * (lane - 0.5F * (float)(box->width - 1));
    sums->moment_y += _mm256_and_ps(moment_y, inside);
}

SPECIALISED TARGET_AVX2 void measure_boxes(const struct exposure *exposure, struct span boxes,
                                           float *slopes, enum pixel_format format)
{
    for (ptrdiff_t i = boxes.first; i < boxes.end; i++) {
        const struct box *box = &exposure->stream[i].box;
        if (GREATER(box->width, box->height) > LARGEST_SIDE || exposure->width < LANES) {
            routines_portable.measure(exposure, (struct span){i, i + 1}, slopes);
            continue;
        }
        struct sums sums = {0};
        for (int x = box->x; x < box->x + box->width; x += LANES)
            add_columns(&sums, exposure, box, x, format);
        __m256 halves = _mm256_hadd_ps(_mm256_hadd_ps(sums.moment_x, sums.moment_y),
                                       _mm256_hadd_ps(sums.flux, sums.flux));
        __m128 total = _mm256_castps256_ps128(halves) + _mm256_extractf128_ps(halves, 1);
        bool lit = total[2] > exposure->sensor->min_flux;
        slopes[2 * i] = lit ? total[0] / total[2] - exposure->sensor->reference[2 * i] : 0;
        slopes[2 * i + 1] = lit ? total[1] / total[2] - exposure->sensor->reference[2 * i + 1] : 0;
    }
}

TARGET_AVX2 void centroid_measure(const struct exposure *exposure, struct span boxes, float *slopes)
{
    if (exposure->format == PIXEL_U8)
        measure_boxes(exposure, boxes, slopes, PIXEL_U8);
    else if (exposure->format == PIXEL_U16)
        measure_boxes(exposure, boxes, slopes, PIXEL_U16);
    else if (exposure->format == PIXEL_I16)
        measure_boxes(exposure, boxes, slopes, PIXEL_I16);
    else
        measure_boxes(exposure, boxes, slopes, PIXEL_F32);
}
#endif
