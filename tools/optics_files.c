#include "tools/optics_files.h"

#include "base/files/array_file.h"
#include "base/layout/actuator_map.h"

#include <math.h>
#include <stdlib.h>

#define MAX_MAP_CELLS (1 << 20)

static bool take_map(struct layout_mirror *mirror, const struct array *map, struct error *error)
{
    size_t cells = array_count(map), columns = map->shape[map->rank - 1];
    if (map->rank < 2 || map->shape[map->rank - 2] * columns != cells)
        return error_input(error, "is %s, but a map is (rows, columns)",
                           array_shape_text(map->rank, map->shape).text);
    mirror->rows = (int)(cells / columns);
    mirror->columns = (int)columns;
    mirror->occupants = calloc(cells + 1, sizeof *mirror->occupants);
    mirror->cells = calloc(mirror->actuators, sizeof *mirror->cells);
    struct actuator_map placing = {mirror->rows, mirror->columns, mirror->actuators,
                                   mirror->occupants, mirror->cells};
    return mirror->occupants && mirror->cells ? actuator_map_place(&placing, map->values, error)
                                              : error_no_memory(error);
}

bool optics_read_map(struct layout_mirror *mirror, const char *path, struct error *error)
{
    struct array map = {0};
    bool done = array_read(&map, path, MAX_MAP_CELLS, error) &&
                (take_map(mirror, &map, error) || error_prefix(error, "%s: ", path));
    array_free(&map);
    return done;
}

static bool check_not_empty(const struct array *matrix, struct error *error)
{
    for (size_t i = 0; i < array_count(matrix); i++)
        if (matrix->values[i] != 0)
            return true;
    return error_input(error, "the matrix is all zeros");
}

bool optics_read_matrix(struct array *matrix, const char *path, size_t rows, size_t columns,
                        const char *sides, struct error *error)
{
    size_t most = (rows ? rows : MAX_SLOPES) * (columns ? columns : MAX_ACTUATORS);
    if (!array_read(matrix, path, GREATER(most, (size_t)1 << 24), error))
        return false;
    struct shape_text shape = array_shape_text(matrix->rank, matrix->shape);
    if (matrix->rank == 1)
        matrix->shape[matrix->rank++] = 1;
    if (matrix->rank != 2)
        return error_input(error, "%s is %s, but must be %s; `aortc convert` unfolds a cube", path,
                           shape.text, sides);
    const size_t wanted[] = {rows ? rows : matrix->shape[0], columns ? columns : matrix->shape[1]};
    if (matrix->shape[0] != wanted[0] || matrix->shape[1] != wanted[1])
        return error_input(error, "%s is %s, but %s is %s here; %s", path, shape.text, sides,
                           array_shape_text(2, wanted).text,
                           matrix->shape[1] == wanted[0] ? "`aortc convert` transposes it"
                                                         : "make it again for this bench");
    if (wanted[0] > MAX_SLOPES || (!columns && wanted[1] > MAX_ACTUATORS))
        return error_input(error, "%s is %s, but %s is at most (%d, %d)", path, shape.text, sides,
                           MAX_SLOPES, MAX_ACTUATORS);
    return (array_check_finite(matrix, error) && check_not_empty(matrix, error)) ||
           error_prefix(error, "%s: ", path);
}

static bool choose_method(struct layout_sensor *sensor, int boxes, struct error *error)
{
    for (enum sensor_method method = 0; method < SENSOR_METHODS; method++)
        if ((!sensor_is_pyramid(method) || boxes % PYRAMID_PUPILS == 0) &&
            sensor_slope_count((struct sensor_layout){method, boxes}) == sensor->slopes) {
            sensor->method = method;
            return true;
        }
    return error_input(error, "%d boxes make %d slopes, but the matrix has %d", boxes, 2 * boxes,
                       sensor->slopes);
}

static int pixels(float value)
{
    return (int)lrintf(fminf(fmaxf(value, -MAX_FRAME_SIDE), MAX_FRAME_SIDE));
}

bool optics_read_boxes(struct layout_sensor *sensor, const char *path, struct error *error)
{
    struct array table = {0};
    bool done =
        optics_read_matrix(&table, path, 0, 4, "(boxes, 4)", error) &&
        (choose_method(sensor, (int)table.shape[0], error) || error_prefix(error, "%s: ", path)) &&
        ((sensor->boxes = calloc(table.shape[0], sizeof *sensor->boxes)) || error_no_memory(error));
    for (size_t i = 0; done && i < table.shape[0]; i++) {
        const float *row = table.values + 4 * i;
        sensor->boxes[sensor->box_count++] =
            (struct box){pixels(row[0]), pixels(row[1]), pixels(row[2]), pixels(row[3])};
    }
    array_free(&table);
    return done;
}
