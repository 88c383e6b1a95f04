/* The bright points of one size in an image. */
#pragma once

#include "ao/spots/image.h"

struct peak {
    point at;       /* in the frame's pixels */
    float strength; /* its height in the band */
    int next;       /* the next weaker peak of its bucket, or -1 */
    int i, j;       /* its site, while it belongs to a lattice */
    bool taken;
    bool on_rim; /* of the lattice: it lacks a neighbour */
};

struct peaks {
    struct image band;  /* the image less what is much finer or coarser */
    int binning;        /* frame pixels along one of the band's */
    double size_px;     /* the standard deviation of a spot that suits the band */
    double noise;       /* of the band */
    double frame_noise; /* of one pixel */
    struct peak *all;   /* the strongest first */
    int count;
    int *buckets; /* the strongest peak of each square, or -1 */
    int columns, rows;
    double bucket_px;
};

/* `image` is a frame with this noise in each pixel, binned; `sigma` is in binned pixels.
 * False for want of memory. peaks_free() follows either way. */
bool peaks_find(struct peaks *peaks, const struct image *image, int binning, double sigma,
                double frame_noise);
void peaks_free(struct peaks *peaks);

/* From the frame's pixels to the band's. */
point peaks_binned(const struct peaks *peaks, point at);

/* How many are at least so strong. */
int peaks_above(const struct peaks *peaks, double strength);

/* A taken peak within the radius, else the strongest there, else NULL; none under `weakest`. */
struct peak *peaks_near(const struct peaks *peaks, point at, double radius, double weakest);
