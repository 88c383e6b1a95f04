#include "rtc/laws/matrices.h"

#include "base/os/memory.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* With less of a mode outside the others, single precision no longer tells them apart. */
#define LEAST_OWN_PART 1e-4

/* The first mode that the Cholesky factor shows to depend on those before it, or `count`. */
static int factorise(double *gram, int count, double *lengths)
{
    for (int i = 0; i < count; i++)
        lengths[i] = sqrt(gram[(size_t)i * count + i]);
    int failed = LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', count, gram, count);
    int sound = failed ? failed - 1 : count;
    for (int i = 0; i < sound; i++)
        if (!(gram[(size_t)i * count + i] > LEAST_OWN_PART * lengths[i]))
            return i;
    return sound;
}

/* By the normal equations, in double precision. Read by columns, `wide` is the modes' transpose,
 * and becomes the inverse. */
static bool solve(double *wide, int actuators, int count, struct error *error)
{
    double *gram = memory_untouched(((size_t)count + 1) * count, sizeof *gram);
    if (!gram)
        return error_no_memory(error);
    cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, count, actuators, 1, wide, count, 0, gram,
                count);
    int dependent = factorise(gram, count, gram + (size_t)count * count);
    for (int turn = 0; dependent == count && turn < 2; turn++)
        cblas_dtrsm(CblasColMajor, CblasLeft, CblasLower, turn ? CblasTrans : CblasNoTrans,
                    CblasNonUnit, count, actuators, 1, gram, count, wide, count);
    free(gram);
    return dependent == count ||
           error_input(error,
                       "mode %d (counting from 0) of control.modes is zero, or nearly a sum of "
                       "those before it; leave it out",
                       dependent);
}

/* In tiles, as a large matrix read by columns would miss the cache at every value. */
static void narrow_transposed(float *inverse, const double *wide, int actuators, int count)
{
    enum { TILE = 16 };
    for (int first = 0; first < actuators; first += TILE)
        for (int mode = 0; mode < count; mode++)
            for (int i = first; i < first + TILE && i < actuators; i++)
                inverse[(size_t)mode * actuators + i] = (float)wide[(size_t)i * count + mode];
}

float *matrices_invert_modes(const float *modes, int actuators, int count, struct error *error)
{
    size_t size = (size_t)actuators * count;
    double *wide = memory_untouched(size, sizeof *wide);
    float *inverse = memory_untouched(size, sizeof *inverse);
    for (size_t i = 0; wide && i < size; i++)
        wide[i] = modes[i];
    bool solved = wide && inverse ? solve(wide, actuators, count, error) : error_no_memory(error);
    if (solved)
        narrow_transposed(inverse, wide, actuators, count);
    else
        free(inverse);
    free(wide);
    return solved ? inverse : NULL;
}

static float *allocate(int rows, int columns, struct error *error)
{
    float *matrix = memory_untouched((size_t)rows * columns, sizeof *matrix);
    if (!matrix)
        error_no_memory(error);
    return matrix;
}

float *matrices_multiply(const float *left, const float *right, int rows, int inner, int columns,
                         struct error *error)
{
    float *product = allocate(rows, columns, error);
    if (product)
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, rows, columns, inner, 1, left, inner,
                    right, columns, 0, product, columns);
    return product;
}

float *matrices_copy(const float *matrix, int rows, int columns, struct error *error)
{
    float *copy = allocate(rows, columns, error);
    return copy ? memcpy(copy, matrix, (size_t)rows * columns * sizeof *copy) : NULL;
}

void matrices_scale_rows(float *matrix, int rows, int columns, const float *factors)
{
    for (int row = 0; row < rows; row++) {
        float *values = matrix + (size_t)row * columns, factor = factors[row];
        for (int column = 0; column < columns; column++)
            values[column] *= factor;
    }
}
