/* The image filters that the spot and pupil finders need. Each that makes an image returns false
 * only for want of memory. */
#pragma once

#include <complex.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>

typedef double complex point; /* x + i y, in pixels */

struct image {
    int width, height;
    float *values; /* row by row; free() releases them */
};

static inline int clamp_index(int index, int count)
{
    return index < 0 ? 0 : index >= count ? count - 1 : index;
}

static inline size_t image_size(const struct image *image)
{
    return (size_t)image->width * image->height;
}

static inline float image_at(const struct image *image, int x, int y)
{
    return image->values[(size_t)y * image->width + x];
}

static inline double point_dot(point a, point b)
{
    return creal(a) * creal(b) + cimag(a) * cimag(b);
}

static inline double point_cross(point a, point b)
{
    return creal(a) * cimag(b) - cimag(a) * creal(b);
}

static inline point point_round(point at)
{
    return round(creal(at)) + I * round(cimag(at));
}

bool image_create(struct image *image, int width, int height);

bool image_blur(struct image *blurred, const struct image *image, double sigma_px);

/* Means of 2 x 2 pixels. */
bool image_halve(struct image *half, const struct image *image);

/* The mean of each pixel's finite values takes the place of the first plane. False if none is. */
bool image_average_planes(struct image *cube, size_t planes);

/* How far a place lies inside the centres of the outermost pixels; negative outside. */
double image_margin(const struct image *image, point at);

/* Interpolates; beyond the edge, the edge continues. */
double image_sample(const struct image *image, point at);

/* How far the image falls from a place to this far on both sides of it. */
double image_fall(const struct image *image, point at, point offset);

/* The sum over a square, less the median of its rim. */
double image_light(const struct image *image, point at, int reach);

/* From a sample of the pixels. */
double image_quantile(const struct image *image, double fraction);

/* The standard deviation of one pixel, or more than that if detail fills the image. */
double image_noise(const struct image *image);

/* Sorts the values. 0 if there are none. */
double values_quantile(float *values, size_t count, double fraction);
