/* Works out an offload's matrices, on an ordinary thread. */
#include "base/os/memory.h"
#include "rtc/loop/offload.h"

#include "ao/linalg/matrix.h"
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Of the mean response, squared: what the sensors see less than this is hardly moved. */
#define DAMPING 1e-3F

/* Values of a matrix in one frame, about 20 us. A larger one takes its rows in turns. */
#define FRAME_BUDGET 65536

/* Replaces `right`, (count, columns), by the damped solution of gram . x = right. */
static bool solve(float *gram, int count, float *right, int columns)
{
    float trace = 0;
    for (size_t i = 0; i < (size_t)count; i++)
        trace += gram[i * count + i];
    struct matrix a = {0}, sides = {0};
    struct error error;
    bool solved =
        isfinite(trace) &&
        matrix_from_array(&a, &(struct array){2, {count, count}, gram, PIXEL_F32}, AS_IS, &error) &&
        matrix_from_array(&sides, &(struct array){2, {count, columns}, right, PIXEL_F32}, AS_IS,
                          &error);
    if (solved) {
        matrix_add_to_diagonal(&a, GREATER(DAMPING * trace / count, FLT_MIN));
        solved = matrix_solve(&a, &sides);
        matrix_to_floats(right, &sides, AS_IS);
    }
    matrix_free(&a);
    matrix_free(&sides);
    return solved;
}

/* The commands of one mirror that look most like each actuator of another: (fitted, wanted). */
static bool fit(float *result, const struct offload_spec *spec, struct guard_span fitted,
                struct guard_span wanted)
{
    struct float_factor own = {spec->interaction + fitted.first, spec->actuators, AS_IS},
                        across = {own.values, own.stride, TRANSPOSED},
                        other = {spec->interaction + wanted.first, spec->actuators, AS_IS};
    int count = fitted.actuators;
    float *gram = calloc((size_t)count * count, sizeof *gram);
    if (!gram)
        return false;
    matrix_float_product(gram, across, own, count, spec->slopes, count);
    matrix_float_product(result, across, other, count, spec->slopes, wanted.actuators);
    bool solved = solve(gram, count, result, wanted.actuators);
    free(gram);
    return solved;
}

static bool derive(struct offload_transfer *transfer, const struct offload_spec *spec)
{
    struct guard_span from = transfer->route.from, to = transfer->route.to;
    if (!fit(transfer->gives, spec, from, to)) /* which has the room */
        return false;
    for (size_t row = 0; row < (size_t)from.actuators; row++)
        for (size_t column = 0; column < (size_t)to.actuators; column++)
            transfer->takes[column * from.actuators + row] =
                transfer->gives[row * to.actuators + column];
    return fit(transfer->gives, spec, to, from);
}

/* The giver loses the smallest shape that the matrix turns into what the receiver gains. */
static bool adopt_matrix(struct offload_transfer *transfer)
{
    int rows = transfer->route.to.actuators, columns = transfer->route.from.actuators;
    size_t bytes = sizeof(float) * rows * columns;
    memcpy(transfer->gives, transfer->route.matrix, bytes);
    if (transfer->route.to_mount)
        return true;
    memcpy(transfer->takes, transfer->route.matrix, bytes);
    float *gram = calloc((size_t)rows * rows, sizeof *gram);
    if (!gram)
        return false;
    matrix_float_product(gram, (struct float_factor){transfer->gives, columns, AS_IS},
                         (struct float_factor){transfer->gives, columns, TRANSPOSED}, rows, columns,
                         rows);
    bool solved = solve(gram, rows, transfer->takes, columns);
    free(gram);
    return solved;
}

/* Of each of its two matrices; 0 for a route that has to wait for a calibration. */
static size_t values_of(const struct offload_route *route, const struct offload_spec *spec)
{
    bool known = route->matrix || (!route->to_mount && spec->interaction && spec->slopes > 0);
    return known ? (size_t)route->to.actuators * route->from.actuators : 0;
}

static bool add_transfers(struct offload *offload, const struct offload_spec *spec)
{
    float *room = offload->change + spec->actuators;
    for (const struct offload_route *route = spec->routes; route < spec->routes + spec->route_count;
         route++) {
        size_t values = values_of(route, spec);
        if (values == 0)
            continue;
        struct offload_transfer *transfer = &offload->transfers[offload->count++];
        int rows = LESSER(DIVIDE_UP(FRAME_BUDGET, route->from.actuators), route->to.actuators);
        *transfer = (struct offload_transfer){*route, room, room + values, .rows_per_frame = rows};
        room += 2 * values;
        if (!(route->matrix ? adopt_matrix(transfer) : derive(transfer, spec)))
            return false;
    }
    return true;
}

bool offload_create(struct offload **offload, const struct offload_spec *spec, struct error *error)
{
    size_t values = 0;
    for (int i = 0; i < spec->route_count; i++)
        values += 2 * values_of(&spec->routes[i], spec);
    *offload = NULL;
    if (values == 0)
        return true;
    struct offload *made =
        memory_zeroed(1, sizeof *made + (spec->actuators + values) * sizeof(float));
    if (!made)
        return error_no_memory(error);
    made->actuators = spec->actuators;
    if (add_transfers(made, spec)) {
        *offload = made;
        return true;
    }
    free(made);
    return error_runtime(error, "the offloading cannot be worked out: memory is short, or its "
                                "matrix has values too large to square");
}
