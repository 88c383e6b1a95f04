#include "kernels/cpu/routines.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define TARGET TARGET_AVX2
#define LANES 8
typedef float vector __attribute__((vector_size(LANES * sizeof(float))));

SPECIALISED TARGET vector load_halves(const uint16_t *halves)
{
    return _mm256_cvtph_ps(*(const __m128i *)halves);
}

SPECIALISED TARGET vector add_product(vector sum, vector a, vector b)
{
    return _mm256_fmadd_ps(a, b, sum);
}

SPECIALISED TARGET vector multiply_add(vector values, float factor, vector sum)
{
    return add_product(sum, values, _mm256_set1_ps(factor));
}

SPECIALISED TARGET vector larger(vector a, vector b)
{
    return _mm256_max_ps(a, b);
}

SPECIALISED TARGET vector smaller(vector a, vector b)
{
    return _mm256_min_ps(a, b);
}

#include "kernels/cpu/locate.h"
#include "kernels/cpu/multiply.h"

/* Every processor with these two has F16C, which not every compiler can ask for. */
static bool available(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

const struct routines routines_avx2 = {"avx2",   "AVX2", available, centroid_measure,
                                       multiply, locate, LANES};
#endif
