/* The side matrices on the GPU, as both CUDA engines' kernels read them. */
#pragma once

#include "kernels/cuda/product.h"

/* One product, as the host asks for it. Rows and the vector are padded with zeros to whole quads.
 * Each block has a run of rows, and answers with one piece of a product_inbox. */
struct side_order {
    const float *matrix;
    int rows, quads;
};

struct device_sides {
    int blocks, most_quads;
    struct side_order *pinned_order; /* the vector follows */
    struct side_order *order;        /* likewise, on the GPU */
    struct polled_words *pinned_result;
    float *result; /* the same on its way */
};
