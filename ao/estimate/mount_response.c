#include "ao/estimate/mount_response.h"

#include "ao/linalg/vector.h"
#include "ao/modes/projector.h"
#include "base/core/common.h"

#include <math.h>
#include <stdlib.h>

#define LAG_STEP 1.07 /* from one lag that is tried to the next */
#define DEAD_SHARES 4 /* of the lag that are tried: 0, 1/4 ... 1 */
#define STROKE 0.12   /* of the mirrors' range, from the middle; turbulence has as much */
#define MOST_GROWTH 4 /* of the amplitude from one move to the next */
#define LEAST_MOVES 4
#define SEEN_ERROR 0.5 /* beyond it, the shape is that of noise */
#define LAGS_HELD 3
#define MOST_SWING 0.45 /* of a mirror's range */
#define RIDGE 0.02

bool mount_response_add_frame(struct mount_response *response, int frame, double command,
                              struct error *error)
{
    if (frame < response->frames)
        return true;
    double *commands = realloc(response->commands, (frame + 1) * sizeof *commands);
    if (!commands)
        return error_no_memory(error);
    for (int i = response->frames; i < frame; i++)
        commands[i] = i ? commands[i - 1] : command;
    commands[frame] = command;
    response->commands = commands;
    response->frames = frame + 1;
    return true;
}

bool mount_response_add_block(struct mount_response *response, struct mount_block block,
                              const struct matrix *held, struct error *error)
{
    struct mount_block *blocks =
        realloc(response->blocks, (response->held.rows + 1) * sizeof *blocks);
    if (!blocks)
        return error_no_memory(error);
    response->blocks = blocks;
    blocks[response->held.rows] = block;
    response->held.columns = held->columns;
    return matrix_append(&response->held, held, error);
}

void mount_response_free(struct mount_response *response)
{
    free(response->commands);
    free(response->blocks);
    matrix_free(&response->held);
    matrix_free(&response->shape);
}

/* How far the mount moves from each block to the next. Fitting differences takes out most of the
 * turbulence, which is slow. */
static void predict(const struct mount_response *response, double dead_time, double time_constant,
                    double *moved)
{
    double position = response->commands[0], before = 0, share = 1 / (1 + time_constant);
    for (int row = 0, frame = 0; row < response->held.rows; row++) {
        struct mount_block block = response->blocks[row];
        double mean = 0;
        for (; frame < block.end; frame++) {
            position += share * (response->commands[GREATER(frame - (int)dead_time, 0)] - position);
            mean += frame >= block.first ? position / (block.end - block.first) : 0;
        }
        moved[row] = row ? mean - before : 0;
        before = mean;
    }
}

/* Of one move, or with -1 of all. Returns its weight. */
static double fit_shape(const struct mount_response *response, const double *moved, int move,
                        double *shape)
{
    int count = response->held.columns;
    double weight = 0;
    vector_fill(shape, count, 0);
    for (int row = 1; row < response->held.rows; row++) {
        if (move >= 0 && response->blocks[row].move != move)
            continue;
        vector_add(shape, moved[row], matrix_row(&response->held, row), count, 1);
        vector_add(shape, -moved[row], matrix_row(&response->held, row - 1), count, 1);
        weight += moved[row] * moved[row];
    }
    vector_scale(shape, count, weight > 0 ? 1 / weight : 0);
    return weight;
}

static void fit_lag(struct mount_response *response, double *moved, double *seen)
{
    int rows = response->held.rows, count = response->held.columns;
    for (int row = 0; row < rows; row++)
        seen[row] = vector_dot(matrix_row(&response->held, row), response->shape.values, count);
    for (int row = rows - 1; row >= 0; row--)
        seen[row] = row ? seen[row] - seen[row - 1] : 0;
    double best = 0, longest = 2.0 * response->frames / (response->blocks[rows - 1].move + 1);
    for (int step = 0; pow(LAG_STEP, step) < longest; step++)
        for (int share = 0; share <= DEAD_SHARES; share++) {
            double lag = pow(LAG_STEP, step), dead_time = floor(lag * share / DEAD_SHARES);
            predict(response, dead_time, lag - dead_time, moved);
            double score = fabs(vector_dot(moved, seen, rows)) / vector_norm(moved, rows);
            if (score > best) {
                best = score;
                response->dead_time = dead_time;
                response->time_constant = lag - dead_time;
            }
        }
}

static int count_moves(const struct mount_response *response)
{
    return response->blocks[response->held.rows - 1].move + 1;
}

/* From how the moves disagree. Only those of much the same weight can vouch for each other. */
static double shape_error(const struct mount_response *response, const double *moved, double *own)
{
    int count = response->held.columns, moves = count_moves(response);
    double squares = 0, weights = 0, weight_squares = 0;
    for (int move = 0; move < moves; move++) {
        double weight = fit_shape(response, moved, move, own);
        vector_add(own, -1, response->shape.values, count, 1);
        squares += weight * weight * vector_dot(own, own, count);
        weight_squares += weight * weight;
        weights += weight;
    }
    double length = matrix_row_norm(&response->shape, 0);
    double alike = weights * weights / weight_squares;
    return alike >= LEAST_MOVES && length > 0
               ? sqrt(squares * alike / (alike - 1)) / weights / length
               : INFINITY;
}

/* The shape and the lag by turns, from a first guess of the lag that suits the moves. */
bool mount_response_fit(struct mount_response *response, struct error *error)
{
    struct matrix work = {0};
    matrix_free(&response->shape);
    bool done = matrix_zeros(&response->shape, 1, response->held.columns, error) &&
                matrix_zeros(&work, 2, GREATER(response->held.rows, response->held.columns), error);
    response->dead_time = 0;
    response->time_constant = (double)response->frames / count_moves(response) / LAGS_HELD;
    for (int round = 0; done && round < 3; round++) {
        if (round)
            fit_lag(response, work.values, matrix_row(&work, 1));
        predict(response, response->dead_time, response->time_constant, work.values);
        fit_shape(response, work.values, -1, response->shape.values);
    }
    if (done)
        response->error = shape_error(response, work.values, matrix_row(&work, 1));
    matrix_free(&work);
    return done;
}

bool mount_response_has_swung(const struct mount_response *response, int block)
{
    const struct matrix *held = &response->held;
    for (int i = 0; i < held->columns; i++)
        if (fabs(matrix_row(held, held->rows - 1)[i] - matrix_row(held, block)[i]) > MOST_SWING)
            return true;
    return false;
}

/* Until the moves agree, the stroke that is seen may be all turbulence, so the amplitude grows. */
bool mount_response_plan(const struct mount_response *response, struct mount_move *move,
                         double largest)
{
    const double *shape = response->shape.values;
    double stroke = move->amplitude * fabs(shape[vector_largest(shape, response->shape.columns)]);
    bool brief = response->error < MOUNT_WORST_ERROR &&
                 move->hold < (LAGS_HELD - 1) * mount_response_lag(response);
    bool ample = stroke > STROKE / MOST_GROWTH || move->amplitude >= largest;
    int moves = count_moves(response);
    if (moves >= MOUNT_MOST_MOVES ||
        (moves >= LEAST_MOVES && ample && !brief && response->error <= MOUNT_GOOD_ERROR))
        return false;
    if (brief)
        move->hold = (int)fmin(LAGS_HELD * mount_response_lag(response), MOST_GROWTH * move->hold);
    bool seen = response->error < SEEN_ERROR;
    double growth = seen ? STROKE / stroke : fmax(STROKE / stroke, fmin(2 * STROKE / stroke, 2));
    move->amplitude = fmin(move->amplitude * fmin(growth, MOST_GROWTH), largest);
    return true;
}

bool mount_response_invert(const struct matrix *shapes, const double *weights, struct error *error)
{
    double factors[MAX_MOUNT_AXES];
    for (int axis = 0; axis < shapes->rows; axis++) {
        double length = matrix_row_norm(shapes, axis);
        factors[axis] = length > 0 ? 1 / length : 0;
        matrix_scale_row(shapes, axis, factors[axis]);
    }
    if (!projector_make(shapes, RIDGE, "the mount", error))
        return false;
    for (int axis = 0; axis < shapes->rows; axis++)
        for (int i = 0; i < shapes->columns; i++)
            matrix_row(shapes, axis)[i] *= -(1 + RIDGE) * factors[axis] * weights[i];
    return true;
}

void mount_response_turn(const struct matrix *matrix, double angle)
{
    for (int i = 0; matrix->rows > 1 && i < matrix->columns; i++) {
        double *x = matrix_row(matrix, 0) + i, *y = matrix_row(matrix, 1) + i;
        double turned = cos(angle) * *x - sin(angle) * *y;
        *y = sin(angle) * *x + cos(angle) * *y;
        *x = turned;
    }
}
