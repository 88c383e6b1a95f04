/* The side matrices on the GPU, as both CUDA engines' kernels read them. */
#pragma once

#include "kernels/cuda/product.h"

#define SIDES_AT_ONCE 2

/* One product, as the host asks for it. Its vector follows, and after `most_quads` the next order.
 * Rows and vectors are padded with zeros to whole quads. Each block has a run of rows, and answers
 * with one piece of a product_inbox, in which the products take turns. */
struct side_order {
    const float *matrix;
    int rows, quads;
};

struct device_sides {
    int blocks, most_quads;
    struct side_order *pinned_orders;
    struct side_order *orders; /* the same on the GPU */
    struct polled_words *pinned_result;
    float *result; /* the same on its way */
};
