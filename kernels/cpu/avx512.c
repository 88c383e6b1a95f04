#include "kernels/cpu/routines.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define TARGET TARGET_AVX512
#define LANES 16
typedef float vector __attribute__((vector_size(LANES * sizeof(float))));

SPECIALISED TARGET vector load_halves(const uint16_t *halves)
{
    return _mm512_cvtph_ps(*(const __m256i *)halves);
}

SPECIALISED TARGET vector multiply_add(vector values, float factor, vector sum)
{
    return _mm512_fmadd_ps(values, _mm512_set1_ps(factor), sum);
}

#include "kernels/cpu/multiply.h"

static bool available(void)
{
    return __builtin_cpu_supports("avx512f") && routines_avx2.available();
}

const struct routines routines_avx512 = {"avx512", "AVX-512", available, centroid_measure,
                                         multiply};
#endif
