/* Eight calibrated pixels of a row, with AVX2. */
#pragma once

#include "kernels/cpu/routines.h"

#if defined(__x86_64__)
#include <immintrin.h>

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

SPECIALISED TARGET_AVX2 __m256 load_light(const struct exposure *exposure, const float *dark,
                                          const float *flat_field, size_t at)
{
    __m256 raw = load_pixels(exposure->pixels, at, exposure->format);
    __m256 light =
        _mm256_fmsub_ps(raw - _mm256_loadu_ps(dark + at), _mm256_loadu_ps(flat_field + at),
                        _mm256_set1_ps(exposure->levels.threshold));
    return _mm256_max_ps(light, _mm256_setzero_ps()); /* the second operand, for NaN */
}
#endif
