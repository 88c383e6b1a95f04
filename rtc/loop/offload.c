#include "rtc/loop/offload.h"

#include "base/memory.h"

#include <cblas.h>
#include <float.h>
#include <lapacke.h>
#include <stdlib.h>
#include <string.h>

/* Of the mean response, squared: what the sensors see less than this is hardly moved. */
#define DAMPING 1e-3F

/* Values of a matrix in one frame, about 20 us. A larger one takes its rows in turns. */
#define FRAME_BUDGET 65536

#define LANES 16

struct transfer {
    struct offload_route route;
    float *gives; /* (to, from): the receiver's command for the giver's shape */
    float *takes; /* (to, from): the giver's shape for each of the receiver's actuators */
    int rows_per_frame, next_row;
};

struct offload {
    int count, actuators;
    struct transfer transfers[MAX_MIRRORS];
    float change[]; /* of the correction; then the matrices */
};

/* Replaces `right`, (count, columns), by the damped solution of gram . x = right. */
static bool solve(float *gram, int count, float *right, int columns)
{
    float trace = 0;
    for (size_t i = 0; i < (size_t)count; i++)
        trace += gram[i * count + i];
    for (size_t i = 0; i < (size_t)count; i++)
        gram[i * count + i] += GREATER(DAMPING * trace / count, FLT_MIN);
    return LAPACKE_sposv(LAPACK_ROW_MAJOR, 'L', count, columns, gram, count, right, columns) == 0;
}

/* The commands of one mirror that look most like each actuator of another: (fitted, wanted). */
static bool fit(float *result, const struct offload_spec *spec, struct guard_span fitted,
                struct guard_span wanted)
{
    const float *own = spec->interaction + fitted.first;
    int count = fitted.actuators;
    float *gram = calloc((size_t)count * count, sizeof *gram);
    if (!gram)
        return false;
    cblas_ssyrk(CblasRowMajor, CblasLower, CblasTrans, count, spec->slopes, 1, own, spec->actuators,
                0, gram, count);
    cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, count, wanted.actuators, spec->slopes, 1,
                own, spec->actuators, spec->interaction + wanted.first, spec->actuators, 0, result,
                wanted.actuators);
    bool solved = solve(gram, count, result, wanted.actuators);
    free(gram);
    return solved;
}

static bool derive(struct transfer *transfer, const struct offload_spec *spec)
{
    struct guard_span from = transfer->route.from, to = transfer->route.to;
    if (!fit(transfer->gives, spec, from, to)) /* which has the room */
        return false;
    cblas_somatcopy(CblasRowMajor, CblasTrans, from.actuators, to.actuators, 1, transfer->gives,
                    to.actuators, transfer->takes, from.actuators);
    return fit(transfer->gives, spec, to, from);
}

/* The giver loses the smallest shape that the matrix turns into what the receiver gains. */
static bool adopt_matrix(struct transfer *transfer)
{
    int rows = transfer->route.to.actuators, columns = transfer->route.from.actuators;
    size_t bytes = sizeof(float) * rows * columns;
    memcpy(transfer->gives, transfer->route.matrix, bytes);
    memcpy(transfer->takes, transfer->route.matrix, bytes);
    float *gram = calloc((size_t)rows * rows, sizeof *gram);
    if (!gram)
        return false;
    cblas_ssyrk(CblasRowMajor, CblasLower, CblasNoTrans, rows, columns, 1, transfer->gives, columns,
                0, gram, rows);
    bool solved = solve(gram, rows, transfer->takes, columns);
    free(gram);
    return solved;
}

/* Of each of its two matrices; 0 for a route that has to wait for an interaction matrix. */
static size_t values_of(const struct offload_route *route, const struct offload_spec *spec)
{
    bool known = route->matrix || (spec->interaction && spec->slopes > 0);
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
        struct transfer *transfer = &offload->transfers[offload->count++];
        int rows = LESSER(DIVIDE_UP(FRAME_BUDGET, route->from.actuators), route->to.actuators);
        *transfer = (struct transfer){*route, room, room + values, rows, 0};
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

/* In lanes, since the compiler may not reorder a sum by itself. */
VECTORISED static float dot(const float *one, const float *other, int count)
{
    float lanes[LANES] = {0}, sum = 0;
    int done = 0;
    for (; done + LANES <= count; done += LANES)
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] += one[done + lane] * other[done + lane];
    for (; done < count; done++)
        sum += one[done] * other[done];
    for (int lane = 0; lane < LANES; lane++)
        sum += lanes[lane];
    return sum;
}

VECTORISED static void take_away(float *restrict values, const float *shape, float amount,
                                 int count)
{
    for (int i = 0; i < count; i++)
        values[i] -= amount * shape[i];
}

/* What a limit keeps from the receiver counts as given already, so it never winds up. */
static float within_reach(float step, float held_back)
{
    float left = step - held_back;
    return step > 0 ? GREATER(LESSER(left, step), 0) : LESSER(GREATER(left, step), 0);
}

static void move_rows(struct transfer *transfer, float rate, struct demand held,
                      const float *command, float *change)
{
    struct guard_span from = transfer->route.from, to = transfer->route.to;
    float share = LESSER(rate * (float)to.actuators / (float)transfer->rows_per_frame, 1);
    for (int n = 0; n < transfer->rows_per_frame; n++) {
        size_t row = (size_t)transfer->next_row * from.actuators;
        int actuator = to.first + transfer->next_row;
        float step = share * dot(transfer->gives + row, held.change + from.first, from.actuators);
        step = within_reach(step, demand_at(held, actuator) - command[actuator]);
        change[actuator] += step;
        take_away(change + from.first, transfer->takes + row, step, from.actuators);
        transfer->next_row = (transfer->next_row + 1) % to.actuators;
    }
}

void offload_step(struct offload *offload, const float *rates, struct law *law,
                  const float *command)
{
    memset(offload->change, 0, offload->actuators * sizeof(float));
    for (int i = 0; i < offload->count; i++) {
        struct transfer *transfer = &offload->transfers[i];
        if (rates[transfer->route.mirror] > 0)
            move_rows(transfer, rates[transfer->route.mirror], law_held_demand(law), command,
                      offload->change);
    }
    law_transfer(law, offload->change);
}
