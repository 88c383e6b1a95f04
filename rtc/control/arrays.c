#include "rtc/control/arrays.h"

#include "base/common.h"

#include <math.h>

#define BOX_COLUMNS 4
#define SLAVE_COLUMNS 3
#define MAX_MAP_SIDE 1024
#define MAX_BOXES (MAX_SLOPES / 2)

const struct role roles[ROLES] = {
    [ROLE_BOXES] = {"sensor.boxes", "boxes.fits"},
    [ROLE_DARK] = {"sensor.dark", "dark.fits"},
    [ROLE_FLAT_FIELD] = {"sensor.flat_field", "flat_field.fits"},
    [ROLE_REFERENCE] = {"sensor.reference", "reference.fits"},
    [ROLE_MATRIX] = {"control.matrix", "control.fits"},
    [ROLE_FLAT] = {"mirror.flat", "flat.fits"},
    [ROLE_PARK] = {"mirror.park", NULL},
    [ROLE_ACTUATOR_MIN] = {"mirror.actuator_min", NULL},
    [ROLE_ACTUATOR_MAX] = {"mirror.actuator_max", NULL},
    [ROLE_MAP] = {"mirror.map", NULL},
    [ROLE_SLAVES] = {"mirror.slaves", NULL},
    [ROLE_DISTURBANCE] = {"mirror.disturbance", NULL},
};

struct shape {
    int rank;
    size_t sides[ARRAY_MAX_RANK];
    const char *meaning;
};

/* Of any number of rows. */
static bool is_table(enum array_role role)
{
    return role == ROLE_BOXES || role == ROLE_SLAVES || role == ROLE_DISTURBANCE;
}

static struct shape wanted_shape(const struct array *array, enum array_role role,
                                 const struct geometry *geometry)
{
    switch (role) {
    case ROLE_BOXES:
        return (struct shape){
            2, {array_count(array) / BOX_COLUMNS, BOX_COLUMNS}, "x, y, width, height"};
    case ROLE_SLAVES:
        return (struct shape){
            2, {array_count(array) / SLAVE_COLUMNS, SLAVE_COLUMNS}, "slave, master, weight"};
    case ROLE_DARK:
    case ROLE_FLAT_FIELD:
        return (struct shape){2, {geometry->height, geometry->width}, "(height, width)"};
    case ROLE_REFERENCE:
        return (struct shape){1, {geometry->slopes}, "one value for each slope"};
    case ROLE_MATRIX:
        return (struct shape){2, {geometry->actuators, geometry->slopes}, "(actuators, slopes)"};
    case ROLE_DISTURBANCE:
        return (struct shape){
            2,
            {array_count(array) / GREATER(geometry->actuators, 1), geometry->actuators},
            "(steps, actuators)"};
    default:
        return (struct shape){1, {geometry->actuators}, "one value for each actuator"};
    }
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

static const char *shape_remedy(const struct array *array, enum array_role role,
                                struct shape wanted)
{
    if (wanted.rank == 2 &&
        has_shape(array, (struct shape){2, {wanted.sides[1], wanted.sides[0]}, ""}))
        return role == ROLE_MATRIX ? "it is transposed, or it is an interaction matrix"
                                   : "it is transposed";
    if ((role == ROLE_REFERENCE || role == ROLE_MATRIX) && wanted.sides[wanted.rank - 1] == 0)
        return "there are no slopes without sensor.boxes or sensor.grid";
    if (!is_table(role) && wanted.sides[0] == 0)
        return "there are no actuators without mirror.actuators or control.matrix";
    return "name a file made for this bench";
}

static bool check_shape(const struct array *array, enum array_role role,
                        const struct geometry *geometry, struct error *error)
{
    struct shape wanted = wanted_shape(array, role, geometry);
    if (array_count(array) > 0 && has_shape(array, wanted))
        return true;
    struct shape_text found = array_shape_text(array->rank, array->shape);
    const char *remedy = shape_remedy(array, role, wanted);
    if (is_table(role))
        return error_input(error, "its shape is %s, but (N, %zu) is needed: %s; %s", found.text,
                           wanted.sides[1], wanted.meaning, remedy);
    return error_input(error, "its shape is %s, but %s is needed: %s; %s", found.text,
                       array_shape_text(wanted.rank, wanted.sides).text, wanted.meaning, remedy);
}

/* A list could be a row of actuators, or a map that has lost its shape. */
static bool check_map(const struct array *map, struct error *error)
{
    size_t count = array_count(map);
    if (map->rank >= 2 && count > 0 &&
        count == map->shape[map->rank - 2] * map->shape[map->rank - 1])
        return true;
    return error_input(error,
                       "its shape is %s, but (rows, columns) is needed: a picture of the mirror",
                       array_shape_text(map->rank, map->shape).text);
}

bool arrays_check_box(struct box box, const struct geometry *geometry, struct error *error)
{
    if (box.width < 1 || box.height < 1)
        return error_input(error,
                           "a box of %d x %d pixels is empty; the columns are x, y, width, height",
                           box.width, box.height);
    if (box.x < 0 || box.y < 0 || box.x + box.width > geometry->width ||
        box.y + box.height > geometry->height)
        return error_input(error,
                           "the box of %d x %d pixels at x %d, y %d reaches outside the %d x %d "
                           "frame; x and y are its first pixel, counting from 0",
                           box.width, box.height, box.x, box.y, geometry->width, geometry->height);
    return true;
}

struct box arrays_box(const struct array *boxes, size_t row)
{
    const float *values = boxes->values + row * BOX_COLUMNS;
    return (struct box){(int)values[0], (int)values[1], (int)values[2], (int)values[3]};
}

static bool check_row(const struct array *boxes, size_t row, const struct geometry *geometry,
                      struct error *error)
{
    for (size_t i = row * BOX_COLUMNS; i < (row + 1) * BOX_COLUMNS; i++) {
        float value = boxes->values[i];
        if (value != floorf(value))
            return error_input(error, "%g is not a whole number of pixels; round it", value);
        if (fabsf(value) > MAX_FRAME_SIDE)
            return error_input(error, "%g is outside the %d x %d frame", value, geometry->width,
                               geometry->height);
    }
    return arrays_check_box(arrays_box(boxes, row), geometry, error);
}

static bool check_boxes(const struct array *boxes, const struct geometry *geometry,
                        struct error *error)
{
    size_t count = array_count(boxes) / BOX_COLUMNS;
    for (size_t row = 0; row < count; row++)
        if (!check_row(boxes, row, geometry, error))
            return error_prefix(error, "row %zu (counting from 0): ", row);
    return true;
}

bool arrays_check(const struct array *array, const char *path, enum array_role role,
                  const struct geometry *geometry, struct error *error)
{
    bool fits =
        role == ROLE_MAP ? check_map(array, error) : check_shape(array, role, geometry, error);
    if (fits && role == ROLE_BOXES)
        fits = check_boxes(array, geometry, error);
    if (fits && role == ROLE_FLAT)
        fits = guard_check_shape(&geometry->limits, array->values, geometry->actuators, error);
    if (fits && role == ROLE_PARK)
        fits = guard_check_park(&geometry->limits, array->values, geometry->actuators, error);
    return fits || error_prefix(error, "%s: ", path);
}

/* On the largest bench rather than this one, so that a wrong file is told by its shape. */
static size_t most_values(enum array_role role)
{
    switch (role) {
    case ROLE_MATRIX:
        return (size_t)MAX_SLOPES * MAX_ACTUATORS;
    case ROLE_DARK:
    case ROLE_FLAT_FIELD:
        return (size_t)MAX_FRAME_SIDE * MAX_FRAME_SIDE;
    case ROLE_MAP:
    case ROLE_SLAVES:
        return (size_t)MAX_MAP_SIDE * MAX_MAP_SIDE;
    case ROLE_DISTURBANCE:
        return MAX_DISTURBANCE_VALUES;
    case ROLE_BOXES:
        return (size_t)MAX_BOXES * BOX_COLUMNS;
    case ROLE_REFERENCE:
        return MAX_SLOPES;
    default:
        return MAX_ACTUATORS;
    }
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

bool arrays_read(struct array *array, const char *path, enum array_role role, struct error *error)
{
    if (!array_read_checked(array, path, most_values(role),
                            role == ROLE_MATRIX ? check_matrix_size : NULL, error))
        return false;
    if (array_check_finite(array, error))
        return true;
    array_free(array);
    return error_prefix(error, "%s: ", path);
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
