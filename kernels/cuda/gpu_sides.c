/* The host's part of the side matrices, for both CUDA engines. */
#include "ao/linalg/solver.h"
#include "base/os/memory.h"
#include "kernels/cuda/gpu_engine.h"
#include "kernels/cuda/solver/kernels.h"

#include <string.h>

#define QUAD_FLOATS 4
_Static_assert(sizeof(struct side_order) == sizeof(float[QUAD_FLOATS]), "it takes a quad's place");

bool gpu_sides_create(struct gpu_engine *shared, int blocks, struct error *error)
{
    if (!sides_on_gpu(&shared->engine))
        return true;
    int actuators = shared->engine.spec.actuators;
    struct device_sides *sides = &shared->sides;
    struct gpu *gpu = &shared->gpu;
    sides->blocks = blocks;
    sides->most_quads = DIVIDE_UP(actuators, QUAD_FLOATS);
    product_inbox_shape(&shared->side, blocks, SIDES_AT_ONCE * DIVIDE_UP(actuators, blocks));
    size_t in = sizeof(struct side_order[SIDES_AT_ONCE]) * (1 + sides->most_quads);
    size_t out = product_inbox_bytes(&shared->side);
    shared->side.values = memory_zeroed(1, out);
    bool made = (shared->side.values || error_no_memory(error)) &&
                gpu_allocate(gpu, &sides->orders, in, error) &&
                gpu_allocate(gpu, &sides->result, out, error) &&
                gpu_allocate_pinned(gpu, &sides->pinned_orders, in, error) &&
                gpu_allocate_pinned(gpu, &sides->pinned_result, out, error);
    shared->side.words = sides->pinned_result;
    return made;
}

static size_t bytes_of(const struct side_matrix *side)
{
    return sizeof(float) * side->rows * ROUND_UP((size_t)side->columns, QUAD_FLOATS);
}

static void copy_padded(float *to, const float *from, size_t count)
{
    memcpy(to, from, count * sizeof *to);
    memset(to + count, 0, (ROUND_UP(count, QUAD_FLOATS) - count) * sizeof *to);
}

static bool copy_resident(struct gpu *gpu, const struct side_matrix *side, const float *matrix,
                          struct error *error)
{
    size_t columns = side->columns;
    const struct combination copy = {side->rows,
                                     side->columns,
                                     {side->values, ROUND_UP(columns, QUAD_FLOATS), 1, true},
                                     {(float *)matrix, columns, 1, true},
                                     .scale = 1};
    return GPU_CHECK(cudaMemsetAsync(side->values, 0, bytes_of(side), gpu->upload), error) &&
           GPU_CHECK(combine_launch(&copy, gpu->upload), error) &&
           GPU_CHECK(cudaStreamSynchronize(gpu->upload), error);
}

bool gpu_sides_load(struct engine *engine, struct side_matrix *side, const float *matrix,
                    struct error *error)
{
    struct gpu_engine *shared = (struct gpu_engine *)engine;
    if (!gpu_allocate_live(&shared->gpu, &side->values, bytes_of(side), error))
        return false;
    engine->info.device_bytes = shared->gpu.device_bytes;
    if (solver_in_use->holds(matrix))
        return copy_resident(&shared->gpu, side, matrix, error);
    size_t rows = side->rows, columns = side->columns, pitch = ROUND_UP(columns, QUAD_FLOATS);
    size_t batch = GPU_STAGING_BYTES / sizeof(float) / GREATER(pitch, 1);
    float *staging = shared->matrix_staging;
    for (size_t first = 0; first < rows; first += batch) {
        size_t count = LESSER(batch, rows - first);
        for (size_t row = 0; row < count; row++)
            copy_padded(staging + row * pitch, matrix + (first + row) * columns, columns);
        if (!gpu_upload(&shared->gpu, side->values + first * pitch, staging,
                        count * pitch * sizeof(float), error))
            return false;
    }
    return true;
}

void gpu_sides_unload(struct engine *engine, struct side_matrix *side)
{
    struct gpu *gpu = &((struct gpu_engine *)engine)->gpu;
    gpu_free_live(gpu, side->values, bytes_of(side));
    engine->info.device_bytes = gpu->device_bytes;
}

void gpu_sides_order(struct gpu_engine *shared, const struct side_product *products, int count)
{
    struct side_order *order = shared->sides.pinned_orders;
    int most_rows = 0, blocks = shared->sides.blocks;
    for (int i = 0; i < count; i++, order += 1 + shared->sides.most_quads) {
        const struct side_matrix *side = &shared->engine.sides[products[i].side];
        *order =
            (struct side_order){side->values, side->rows, DIVIDE_UP(side->columns, QUAD_FLOATS)};
        copy_padded((float *)(order + 1), products[i].vector, side->columns);
        most_rows = GREATER(most_rows, side->rows);
    }
    product_inbox_shape(&shared->side, blocks, count * DIVIDE_UP(most_rows, blocks));
    product_expect(&shared->side);
}

VECTORISED static void take_every_other(float *restrict to, const float *restrict from,
                                        size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] = from[2 * i];
}

void gpu_sides_take(const struct gpu_engine *shared, const struct side_product *products, int count)
{
    for (int i = 0; i < count; i++) {
        size_t rows = shared->engine.sides[products[i].side].rows;
        if (count == 1)
            memcpy(products[i].result, shared->side.values, rows * sizeof(float));
        else
            take_every_other(products[i].result, shared->side.values + i, rows);
    }
}
