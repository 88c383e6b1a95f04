/* The side matrices, which a control law multiplies by between frames. */
#include "base/core/dot.h"
#include "base/os/memory.h"
#include "kernels/backend.h"

#include <stdlib.h>
#include <string.h>

/* Up to here the host is done sooner than a round trip to the GPU. */
#define FEW_ACTUATORS 256

bool sides_on_gpu(const struct engine *engine)
{
    return engine->backend->multiply_sides && engine->spec.actuators > FEW_ACTUATORS;
}

static bool load_on_host(struct side_matrix *side, const float *matrix, struct error *error)
{
    size_t count = (size_t)side->rows * side->columns;
    side->values = memory_untouched(count, sizeof(float));
    if (side->values)
        memcpy(side->values, matrix, count * sizeof(float));
    return side->values || error_no_memory(error);
}

bool engine_load_side(struct engine *engine, int side, int rows, int columns, const float *matrix,
                      struct error *error)
{
    int most = engine->spec.actuators;
    if (side >= ENGINE_MAX_SIDES || rows > most || columns > most)
        return error_input(error, "the engine has no room for a matrix of %d x %d", rows, columns);
    engine_unload_side(engine, side);
    struct side_matrix *stored = &engine->sides[side];
    *stored = (struct side_matrix){rows, columns, NULL};
    if (sides_on_gpu(engine) ? engine->backend->load_side(engine, stored, matrix, error)
                             : load_on_host(stored, matrix, error))
        return true;
    engine_unload_side(engine, side);
    return error_prefix(error, "the law needs a matrix of %d x %d: ", rows, columns);
}

void engine_unload_side(struct engine *engine, int side)
{
    struct side_matrix *stored = &engine->sides[side];
    if (!sides_on_gpu(engine))
        free(stored->values);
    else if (stored->values)
        engine->backend->unload_side(engine, stored);
    stored->values = NULL;
}

VECTORISED static void multiply(const struct side_matrix *matrix, const float *restrict vector,
                                float *restrict result)
{
    size_t columns = matrix->columns;
    for (int row = 0; row < matrix->rows; row++)
        result[row] = dot(matrix->values + row * columns, vector, columns);
}

bool engine_multiply_sides(struct engine *engine, const struct side_product *products, int count)
{
    if (sides_on_gpu(engine))
        return engine->backend->multiply_sides(engine, products, count);
    for (int i = 0; i < count; i++)
        multiply(&engine->sides[products[i].side], products[i].vector, products[i].result);
    return true;
}
