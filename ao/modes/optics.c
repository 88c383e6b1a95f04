#include "ao/modes/optics.h"

#include "base/files/array_file.h"
#include "base/layout/actuator_map.h"
#include "base/layout/sensor.h"

#include <stdlib.h>

#define MAX_MAP_CELLS (1 << 20)

bool optics_begin(struct optics *optics, int slopes, int actuators, struct error *error)
{
    *optics = (struct optics){.slopes = slopes,
                              .actuators = actuators,
                              .sensor_count = 1,
                              .mirror_count = 1,
                              .sensors = {{.slopes = slopes}},
                              .mirrors = {{"", 0, actuators}},
                              .places = calloc(actuators, sizeof *optics->places)};
    for (int i = 0; optics->places && i < actuators; i++)
        optics->places[i] = (struct place){NAN, NAN};
    return optics->places || error_no_memory(error);
}

void optics_free(struct optics *optics)
{
    for (int i = 0; i < optics->sensor_count; i++)
        free(optics->sensors[i].points_px);
    free(optics->places);
}

/* A pyramid's points are the pixels of its first pupil. */
bool optics_set_boxes(struct sensor_points *sensor, const struct array *boxes, struct error *error)
{
    int count = (int)boxes->shape[0], slopes = sensor->slopes;
    bool pyramid = count % PYRAMID_PUPILS == 0 && (slopes == count || 2 * slopes == count);
    if (!pyramid && slopes != 2 * count)
        return error_input(error, "%d boxes make %d slopes, but the matrix has %d", count,
                           2 * count, slopes);
    sensor->as_pixels = slopes == count;
    sensor->count = pyramid ? count / PYRAMID_PUPILS : count;
    if (!(sensor->points_px = calloc(sensor->count + 1, sizeof *sensor->points_px)))
        return error_no_memory(error);
    for (int i = 0; i < sensor->count; i++) {
        const float *box = boxes->values + 4 * (size_t)i;
        sensor->points_px[i] = (struct place){box[0] + box[2] / 2, box[1] + box[3] / 2};
    }
    return true;
}

static bool place_by_map(struct place *places, int actuators, const struct array *map,
                         struct error *error)
{
    size_t cells = array_count(map), columns = map->shape[map->rank - 1];
    if (map->rank < 2 || map->shape[map->rank - 2] * columns != cells)
        return error_input(error, "is %s, but a map is (rows, columns)",
                           array_shape_text(map->rank, map->shape).text);
    int *room = calloc(cells + actuators, sizeof *room);
    if (!room)
        return error_no_memory(error);
    struct actuator_map layout = {(int)(cells / columns), (int)columns, actuators, room + actuators,
                                  room};
    bool done = actuator_map_place(&layout, map->values, error);
    if (done)
        actuator_positions_from_cells(places, actuators, layout.cells, layout.columns);
    free(room);
    return done;
}

bool optics_read_map(const struct optics *optics, const struct optics_mirror *mirror,
                     const char *path, struct error *error)
{
    struct array map = {0};
    bool done = array_read(&map, path, MAX_MAP_CELLS, error) &&
                (place_by_map(optics->places + mirror->first, mirror->actuators, &map, error) ||
                 error_prefix(error, "%s: ", path));
    array_free(&map);
    return done;
}

/* The sensor with the most points that has not been tried, or -1. */
static int finest_sensor(const struct optics *optics, bool tried[MAX_SENSORS])
{
    int best = -1;
    for (int i = 0, most = 0; i < optics->sensor_count; i++)
        if (!tried[i] && optics->sensors[i].count > most) {
            most = optics->sensors[i].count;
            best = i;
        }
    if (best >= 0)
        tried[best] = true;
    return best;
}

bool optics_locate(const struct optics *optics, const struct array *interaction,
                   struct error *error)
{
    for (int i = 0; i < optics->mirror_count; i++) {
        const struct optics_mirror *mirror = &optics->mirrors[i];
        struct place *places = optics->places + mirror->first;
        bool tried[MAX_SENSORS] = {false};
        for (int sensor; !actuator_positions_count_known(places, mirror->actuators) &&
                         (sensor = finest_sensor(optics, tried)) >= 0;)
            if (!actuator_positions_from_response(places, mirror->actuators, interaction,
                                                  mirror->first, &optics->sensors[sensor], error))
                return false;
    }
    return true;
}

bool optics_lack_places(const char *mirror, struct error *error)
{
    return error_input(error,
                       "the places of the actuators are not known, and no interaction matrix "
                       "shows them; set mirror%s%s.map (for a matrix made offline, give --map or "
                       "--boxes), or give shapes of your own as a file",
                       *mirror ? "." : "", mirror);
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
