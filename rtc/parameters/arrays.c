#include "rtc/parameters/arrays.h"

#include "ao/linalg/floats.h"
#include "base/files/array_file.h"
#include "rtc/parameters/boxes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct shape {
    int rank;
    size_t sides[ARRAY_MAX_RANK];
};

static size_t side_length(int side, struct parameter_id id, const struct geometry *geometry)
{
    enum config_kind owner = parameter_owner(id.kind);
    const struct sensor_span *sensor = &geometry->sensors[id.device];
    switch (side) {
    case SIDE_WIDTH:
        return geometry->cameras[sensor->camera].width;
    case SIDE_HEIGHT:
        return geometry->cameras[sensor->camera].height;
    case SIDE_SLOPES:
        return owner == CONFIG_SENSOR ? sensor->slopes : geometry->slopes;
    case SIDE_ACTUATORS:
        return owner == CONFIG_MIRROR ? geometry->mirrors[id.device].actuators
                                      : geometry->actuators;
    default:
        return GREATER(side, 1);
    }
}

static struct shape wanted_shape(const struct array *array, struct parameter_id id,
                                 const struct geometry *geometry)
{
    const int *sides = parameter_row(id.kind)->sides;
    struct shape shape = {
        sides[1] ? 2 : 1,
        {side_length(sides[0], id, geometry), side_length(sides[1], id, geometry)}};
    for (int i = 0; i < 2; i++)
        if (sides[i] == SIDE_ANY)
            shape.sides[i] = array_count(array) / GREATER(shape.sides[1 - i], 1);
    return shape;
}

/* Sides of 1 do not change the order of the values, and programs add and drop them freely. */
static struct shape squeeze(int rank, const size_t *sides)
{
    struct shape shape = {0};
    for (int i = 0; i < rank; i++)
        if (sides[i] != 1)
            shape.sides[shape.rank++] = sides[i];
    return shape;
}

static bool has_shape(const struct array *array, struct shape wanted)
{
    struct shape a = squeeze(array->rank, array->shape), b = squeeze(wanted.rank, wanted.sides);
    bool same = a.rank == b.rank;
    for (int i = 0; same && i < a.rank; i++)
        same = a.sides[i] == b.sides[i];
    return same;
}

static const char *shape_remedy(const struct array *array, enum parameter_kind kind,
                                struct shape wanted)
{
    for (int i = 0; i < wanted.rank; i++) {
        if (wanted.sides[i] == 0 && parameter_row(kind)->sides[i] == SIDE_SLOPES)
            return "there are no slopes without sensor.boxes or sensor.grid";
    }
    if (wanted.rank == 2 && has_shape(array, (struct shape){2, {wanted.sides[1], wanted.sides[0]}}))
        return kind == PARAMETER_MATRIX ? "it is transposed, or it is an interaction matrix"
                                        : "it is transposed";
    if (wanted.sides[0] == 0 && parameter_row(kind)->sides[0] == SIDE_ACTUATORS)
        return "there are no actuators without mirror.actuators or control.matrix";
    return "name a file made for this bench";
}

static bool take_shape(struct array *array, struct parameter_id id, const struct geometry *geometry,
                       struct error *error)
{
    const struct parameter *row = parameter_row(id.kind);
    struct shape wanted = wanted_shape(array, id, geometry);
    if (array_count(array) > 0 && has_shape(array, wanted)) {
        array->rank = wanted.rank;
        memcpy(array->shape, wanted.sides, sizeof array->shape);
        return true;
    }
    struct shape_text needed = array_shape_text(wanted.rank, wanted.sides);
    if (row->sides[0] == SIDE_ANY && wanted.rank == 1)
        snprintf(needed.text, sizeof needed.text, "(N,)");
    else if (row->sides[0] == SIDE_ANY)
        snprintf(needed.text, sizeof needed.text, "(N, %zu)", wanted.sides[1]);
    else if (row->sides[1] == SIDE_ANY)
        snprintf(needed.text, sizeof needed.text, "(%zu, N)", wanted.sides[0]);
    return error_input(error, "its shape is %s, but %s is needed: %s; %s",
                       array_shape_text(array->rank, array->shape).text, needed.text, row->meaning,
                       shape_remedy(array, id.kind, wanted));
}

bool arrays_fit(struct array *array, const char *path, struct parameter_id id,
                const struct geometry *geometry, struct error *error)
{
    const struct parameter *row = parameter_row(id.kind);
    return ((!row->sides[0] || take_shape(array, id, geometry, error)) &&
            (!row->check || row->check(array, error)) &&
            (id.kind != PARAMETER_BOXES || boxes_check(array, id.device, geometry, error))) ||
           error_prefix(error, "%s: ", path);
}

static size_t longest_side(int side)
{
    return side == SIDE_SLOPES      ? MAX_SLOPES
           : side == SIDE_ACTUATORS ? MAX_ACTUATORS
           : side < 0               ? MAX_FRAME_SIDE
                                    : GREATER(side, 1);
}

/* On the largest bench rather than this one, so that a wrong file is told by its shape. */
static size_t most_values(enum parameter_kind kind)
{
    const struct parameter *row = parameter_row(kind);
    return row->most_values ? row->most_values
                            : longest_side(row->sides[0]) * longest_side(row->sides[1]);
}

static bool check_matrix_size(const struct array *matrix, struct error *error)
{
    struct shape shape = squeeze(matrix->rank, matrix->shape);
    size_t columns = shape.rank ? shape.sides[shape.rank - 1] : 1;
    return (columns <= MAX_SLOPES && array_count(matrix) <= columns * MAX_ACTUATORS) ||
           error_input(error,
                       "its shape is %s, but aortc takes at most %d actuators (rows) and %d "
                       "slopes; it may be transposed",
                       array_shape_text(matrix->rank, matrix->shape).text, MAX_ACTUATORS,
                       MAX_SLOPES);
}

bool arrays_read(struct array *array, const char *path, enum parameter_kind kind,
                 struct error *error)
{
    if (!array_read_checked(array, path, most_values(kind),
                            kind == PARAMETER_MATRIX ? check_matrix_size : NULL, error))
        return false;
    if (array_check_finite(array, error))
        return true;
    array_free(array);
    return error_prefix(error, "%s: ", path);
}

bool arrays_copy(struct array *copy, const struct array *array, enum parameter_kind kind,
                 struct error *error)
{
    size_t count = array_count(array);
    if (!array->values || array->rank < 1 || count < 1 || count > most_values(kind))
        return error_input(error, "the array has %zu values, but 1 to %zu are allowed",
                           array->values ? count : 0, most_values(kind));
    if (!array_check_finite(array, error) || !floats_copy(copy, array, error))
        return false;
    copy->format = PIXEL_F32;
    return true;
}

int arrays_actuators(const struct array *matrix, int slopes)
{
    if (!matrix->values)
        return 0;
    struct shape shape = squeeze(matrix->rank, matrix->shape);
    if (shape.rank < 2)
        return 1;
    bool transposed = shape.sides[1] != (size_t)slopes && shape.sides[0] == (size_t)slopes;
    return (int)LESSER(shape.sides[transposed], MAX_ACTUATORS + 1);
}
