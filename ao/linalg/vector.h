/* Vectors on the host's BLAS. A stride is the step from one value to the next. */
#pragma once

double vector_dot(const double *a, const double *b, int count);
float vector_float_dot(const float *a, const float *b, int count);
double vector_norm(const double *values, int count);
float vector_float_norm(const float *values, int count);
void vector_fill(double *values, int count, double value);
void vector_scale(double *values, int count, double factor);
void vector_swap(double *a, double *b, int count);

/* sum += scale values */
void vector_add(double *sum, double scale, const double *values, int count, int stride);

/* The index of the first value of the greatest magnitude. */
int vector_largest(const double *values, int count);

/* The index of the first of the lowest. */
int vector_lowest(const double *values, int count);
