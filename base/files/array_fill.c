#include "base/files/array_fill.h"

#include "base/core/common.h"

#include <stdlib.h>

#define PLANES_AT_ONCE 16 /* side by side, their values fill a cache line */

/* A plane holds the values of one index of the last axis. `to` is the first one's place. */
static void spread(float *to, const struct array *array, const float *planes, size_t plane_size,
                   size_t count)
{
    size_t sides[ARRAY_MAX_RANK - 1] = {1, 1, 1}, last = array->shape[array->rank - 1];
    for (int axis = 0; axis < array->rank - 1; axis++)
        sides[axis] = array->shape[axis];
    for (size_t k = 0; k < sides[2]; k++)
        for (size_t j = 0; j < sides[1]; j++)
            for (size_t i = 0; i < sides[0]; i++, planes++)
                for (size_t plane = 0; plane < count; plane++)
                    to[((i * sides[1] + j) * sides[2] + k) * last + plane] =
                        planes[plane * plane_size];
}

bool array_fill(struct array *array, bool by_columns, array_supplier *supply, void *context,
                struct error *error)
{
    struct array plain = *array;
    array_squeeze(&plain);
    if (!by_columns || plain.rank == 1)
        return supply(context, array->values, array_count(array), error);
    size_t last = plain.shape[plain.rank - 1], plane_size = array_count(array) / last;
    size_t at_once = LESSER(PLANES_AT_ONCE, last / 8 + 1); /* which bounds the extra memory */
    float *planes = calloc(at_once * plane_size, sizeof *planes);
    bool done = planes || error_no_memory(error);
    for (size_t first = 0; done && first < last; first += at_once) {
        size_t count = LESSER(at_once, last - first);
        if ((done = supply(context, planes, count * plane_size, error)))
            spread(array->values + first, &plain, planes, plane_size, count);
    }
    free(planes);
    return done;
}
