/* Shares the matrix out into the multipliers' panels, and packs it in the order that they read. */
#pragma once

#include "kernels/cuda/gpu_engine.h"
#include "kernels/cuda/persistent.h"

struct gpu_capacity {
    int multiprocessors;
    size_t shared_bytes; /* for a block */
    size_t l2_bytes;
};

/* For at most `multipliers` blocks. */
struct panel_layout panels_lay_out(const struct engine_spec *spec, int multipliers,
                                   const struct gpu_capacity *capacity);

size_t panels_shared_bytes(const struct panel_layout *layout);
size_t panels_matrix_bytes(const struct panel_layout *layout);
size_t panels_row_count(const struct panel_layout *layout);

/* Fills one bank. `row_scales` is used in half precision only. */
bool panels_upload(struct gpu_engine *shared, const struct panel_layout *layout,
                   const float *matrix, void *target, float *row_scales, struct error *error);
