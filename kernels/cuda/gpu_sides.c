/* The host's part of the side matrices, for both CUDA engines. */
#include "kernels/cuda/gpu_engine.h"

#include <string.h>

#define QUAD_FLOATS 4

bool gpu_sides_create(struct gpu_engine *shared, struct error *error)
{
    if (!sides_on_gpu(&shared->engine))
        return true;
    const struct engine_spec *spec = &shared->engine.spec;
    struct device_sides *sides = &shared->sides;
    struct gpu *gpu = &shared->gpu;
    sides->most_quads = DIVIDE_UP(spec->actuators, QUAD_FLOATS);
    sides->stride = (size_t)spec->actuators * sides->most_quads * QUAD_FLOATS;
    size_t bytes = sizeof(struct side_order) + sizeof(float[QUAD_FLOATS]) * sides->most_quads;
    return gpu_allocate(gpu, &sides->matrices, spec->side_count * sides->stride * sizeof(float),
                        error) &&
           gpu_allocate(gpu, &sides->order, bytes, error) &&
           gpu_allocate(gpu, &sides->result, bytes, error) &&
           gpu_allocate_pinned(gpu, &sides->pinned_order, bytes, error) &&
           gpu_allocate_pinned(gpu, &sides->pinned_result, bytes, error) &&
           gpu_allocate_pinned(gpu, &shared->side_staging, GPU_STAGING_BYTES, error);
}

static void copy_padded(float *to, const float *from, size_t count)
{
    memcpy(to, from, count * sizeof *to);
    memset(to + count, 0, (ROUND_UP(count, QUAD_FLOATS) - count) * sizeof *to);
}

bool gpu_sides_load(struct engine *engine, int side, const float *matrix, struct error *error)
{
    struct gpu_engine *shared = (struct gpu_engine *)engine;
    size_t rows = engine->sides[side].rows, columns = engine->sides[side].columns;
    size_t pitch = ROUND_UP(columns, QUAD_FLOATS);
    size_t batch = GPU_STAGING_BYTES / sizeof(float) / GREATER(pitch, 1);
    float *staging = shared->side_staging,
          *target = shared->sides.matrices + side * shared->sides.stride;
    for (size_t first = 0; first < rows; first += batch) {
        size_t count = LESSER(batch, rows - first);
        for (size_t row = 0; row < count; row++)
            copy_padded(staging + row * pitch, matrix + (first + row) * columns, columns);
        if (!gpu_upload(&shared->gpu, target + first * pitch, staging,
                        count * pitch * sizeof(float), error))
            return false;
    }
    return true;
}

void gpu_sides_order(struct gpu_engine *shared, int side, const float *vector)
{
    const struct side_matrix *matrix = &shared->engine.sides[side];
    struct side_order *order = shared->sides.pinned_order;
    *order = (struct side_order){
        .side = side, .rows = matrix->rows, .quads = DIVIDE_UP(matrix->columns, QUAD_FLOATS)};
    copy_padded((float *)(order + 1), vector, matrix->columns);
}

void gpu_sides_take(const struct gpu_engine *shared, int side, float *result)
{
    memcpy(result, shared->sides.pinned_result, shared->engine.sides[side].rows * sizeof *result);
}
