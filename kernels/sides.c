/* The side matrices, which a control law multiplies by between frames. */
#include "base/memory.h"
#include "kernels/backend.h"

#include <stdlib.h>
#include <string.h>

#define LANES 16

bool sides_allocate(struct engine *engine, struct error *error)
{
    size_t room = (size_t)engine->spec.actuators * engine->spec.actuators;
    for (int side = 0; side < engine->spec.side_count; side++)
        if (!(engine->sides[side].values = memory_zeroed(room, sizeof(float))))
            return error_no_memory(error);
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
    memcpy(stored->values, matrix, (size_t)rows * columns * sizeof(float));
    return true;
}

/* Separate sums in lanes, which the compiler may keep in one register. */
VECTORISED static void multiply(const struct side_matrix *matrix, const float *restrict vector,
                                float *restrict result)
{
    int columns = matrix->columns, whole = columns / LANES * LANES;
    for (int row = 0; row < matrix->rows; row++) {
        const float *values = matrix->values + (size_t)row * columns;
        float sums[LANES] = {0}, sum = 0;
        for (int column = 0; column < whole; column += LANES)
            for (int lane = 0; lane < LANES; lane++)
                sums[lane] += values[column + lane] * vector[column + lane];
        for (int column = whole; column < columns; column++)
            sum += values[column] * vector[column];
        for (int lane = 0; lane < LANES; lane++)
            sum += sums[lane];
        result[row] = sum;
    }
}

bool engine_multiply_side(struct engine *engine, int side, const float *vector, float *result)
{
    multiply(&engine->sides[side], vector, result);
    return true;
}
