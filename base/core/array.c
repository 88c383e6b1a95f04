#include "base/core/array.h"

#include "base/core/common.h"

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define HUGE_PAGE ((size_t)2 << 20)

/* Small pages would cost a large matrix more time than its arithmetic does on a GPU. */
void *array_calloc(size_t count, size_t size)
{
    char *values = calloc(count + 1, size);
    size_t bytes = count * size, before = -(uintptr_t)values % HUGE_PAGE;
    if (values && bytes >= before + 16 * HUGE_PAGE)
        madvise(values + before, (bytes - before) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return values;
}

size_t array_count(const struct array *array)
{
    size_t count = array->rank > 0;
    for (int axis = 0; axis < array->rank; axis++)
        if (__builtin_mul_overflow(count, array->shape[axis], &count))
            return SIZE_MAX;
    return count;
}

struct shape_text array_shape_text(int rank, const size_t *shape)
{
    struct shape_text result = {"("};
    size_t used = 1;
    for (int axis = 0; axis < LESSER(rank, ARRAY_MAX_RANK); axis++)
        used += snprintf(result.text + used, sizeof result.text - used, "%s%zu", axis ? ", " : "",
                         shape[axis]);
    snprintf(result.text + used, sizeof result.text - used, "%s", rank == 1 ? ",)" : ")");
    return result;
}

void array_free(struct array *array)
{
    free(array->values);
    *array = (struct array){0};
}

void array_squeeze(struct array *array)
{
    int rank = 0;
    for (int axis = 0; axis < array->rank; axis++)
        if (array->shape[axis] != 1)
            array->shape[rank++] = array->shape[axis];
    array->rank = GREATER(rank, 1);
}

/* With no way out, so that it takes whole vectors. */
VECTORISED bool array_all_finite(const float *values, size_t count)
{
    int finite = 1;
    for (size_t i = 0; i < count; i++)
        finite &= fabsf(values[i]) <= FLT_MAX;
    return finite;
}

bool array_check_finite(const struct array *array, struct error *error)
{
    size_t count = array_count(array), at = 0;
    if (array_all_finite(array->values, count))
        return true;
    while (isfinite(array->values[at]))
        at++;
    return array_check_value(array, at, error);
}

bool array_check_value(const struct array *array, size_t at, struct error *error)
{
    if (isfinite(array->values[at]))
        return true;
    const char *what = isnan(array->values[at]) ? "NaN" : "infinite, or too large for 32 bits";
    size_t place[ARRAY_MAX_RANK] = {0};
    for (int axis = array->rank - 1; axis >= 0; at /= array->shape[axis--])
        place[axis] = at % array->shape[axis];
    return error_input(error, "the value at %s, counting from 0, is %s; every value must be finite",
                       array_shape_text(array->rank, place).text, what);
}
