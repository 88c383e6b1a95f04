/* The side matrices on the GPU, as both CUDA engines' kernels read them. */
#pragma once

#include <stddef.h>

/* One product, as the host asks for it. Rows and the vector are padded with zeros to whole quads.
 */
struct side_order {
    int side, rows, quads, unused;
};

struct device_sides {
    float *matrices;
    size_t stride; /* between them, in floats */
    int most_quads;
    struct side_order *pinned_order; /* the vector follows */
    float *pinned_result;
    struct side_order *order; /* likewise, on the GPU */
    float *result;
};
