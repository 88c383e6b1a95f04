#include "ao/linalg/vector.h"

#include <cblas.h>

double vector_dot(const double *a, const double *b, int count)
{
    return cblas_ddot(count, a, 1, b, 1);
}

float vector_float_dot(const float *a, const float *b, int count)
{
    return cblas_sdot(count, a, 1, b, 1);
}

double vector_norm(const double *values, int count)
{
    return cblas_dnrm2(count, values, 1);
}

float vector_float_norm(const float *values, int count)
{
    return cblas_snrm2(count, values, 1);
}

void vector_fill(double *values, int count, double value)
{
    for (int i = 0; i < count; i++)
        values[i] = value;
}

void vector_scale(double *values, int count, double factor)
{
    cblas_dscal(count, factor, values, 1);
}

void vector_swap(double *a, double *b, int count)
{
    cblas_dswap(count, a, 1, b, 1);
}

void vector_add(double *sum, double scale, const double *values, int count, int stride)
{
    cblas_daxpy(count, scale, values, stride, sum, stride);
}

int vector_largest(const double *values, int count)
{
    return (int)cblas_idamax(count, values, 1);
}

int vector_lowest(const double *values, int count)
{
    int lowest = 0;
    for (int i = 1; i < count; i++)
        lowest = values[i] < values[lowest] ? i : lowest;
    return lowest;
}
