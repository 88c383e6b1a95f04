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
    return engine->backend->multiply_side && engine->spec.side_count > 0 &&
           engine->spec.actuators > FEW_ACTUATORS;
}

bool sides_allocate(struct engine *engine, struct error *error)
{
    size_t room = (size_t)engine->spec.actuators * engine->spec.actuators;
    for (int side = 0; !sides_on_gpu(engine) && side < engine->spec.side_count; side++) {
        engine->sides[side].values = memory_untouched(room, sizeof(float));
        if (!engine->sides[side].values)
            return error_no_memory(error);
    }
    return true;
}

void sides_free(struct engine *engine)
{
    for (int side = 0; side < ENGINE_MAX_SIDES; side++)
        free(engine->sides[side].values);
}

bool engine_load_side(struct engine *engine, int side, int rows, int columns, const float *matrix,
                      struct error *error)
{
    int most = engine->spec.actuators;
    if (side >= engine->spec.side_count || rows > most || columns > most)
        return error_input(error, "the engine has no room for a matrix of %d x %d", rows, columns);
    struct side_matrix *stored = &engine->sides[side];
    stored->rows = rows;
    stored->columns = columns;
    if (sides_on_gpu(engine))
        return engine->backend->load_side(engine, side, matrix, error);
    memcpy(stored->values, matrix, (size_t)rows * columns * sizeof(float));
    return true;
}

VECTORISED static void multiply(const struct side_matrix *matrix, const float *restrict vector,
                                float *restrict result)
{
    size_t columns = matrix->columns;
    for (int row = 0; row < matrix->rows; row++)
        result[row] = dot(matrix->values + row * columns, vector, columns);
}

bool engine_multiply_side(struct engine *engine, int side, const float *vector, float *result)
{
    if (sides_on_gpu(engine))
        return engine->backend->multiply_side(engine, side, vector, result);
    multiply(&engine->sides[side], vector, result);
    return true;
}
