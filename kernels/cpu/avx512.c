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

SPECIALISED TARGET vector add_product(vector sum, vector a, vector b)
{
    return _mm512_fmadd_ps(a, b, sum);
}

SPECIALISED TARGET vector multiply_add(vector values, float factor, vector sum)
{
    return add_product(sum, values, _mm512_set1_ps(factor));
}

SPECIALISED TARGET vector larger(vector a, vector b)
{
    return _mm512_max_ps(a, b);
}

SPECIALISED TARGET vector smaller(vector a, vector b)
{
    return _mm512_min_ps(a, b);
}

#include "kernels/cpu/locate.h"
#include "kernels/cpu/multiply.h"

static bool available(void)
{
    return __builtin_cpu_supports("avx512f") && routines_avx2.available();
}

const struct routines routines_avx512 = {"avx512", "AVX-512", available, centroid_measure,
                                         multiply, locate,    LANES};
#endif
