#include "ao/estimate/wavefront_reader.h"

#include "ao/linalg/floats.h"
#include "ao/modes/projector.h"

#include <stdlib.h>

static struct float_factor factor(const float *values, int stride, enum matrix_view view)
{
    return (struct float_factor){values, stride, view};
}

static bool make_room(struct array *array, size_t rows, size_t columns, struct error *error)
{
    array_free(array);
    return floats_zeros(array, rows, columns, error);
}

static bool make_projector(struct wavefront_reader *reader, const struct array *modes,
                           struct error *error)
{
    struct matrix rows = {0};
    bool done = matrix_from_array(&rows, modes, TRANSPOSED, error) &&
                projector_make(&rows, 0, "control.modes", error) &&
                matrix_to_array(&reader->projector, &rows, AS_IS, error);
    matrix_free(&rows);
    return done;
}

/* Makes (actuators, points): the true wavefront for a command that the sensor has measured. */
static bool compensate(struct array *paths, struct wavefront_reader *reader,
                       const struct array *modes, const struct array *gains, struct error *error)
{
    int count = (int)array_count(gains), points = reader->points, actuators = reader->actuators;
    struct array shapes = {0};
    bool done = (reader->projector.values || make_projector(reader, modes, error)) &&
                make_room(&shapes, count, points, error) &&
                make_room(paths, actuators, points, error);
    if (done) {
        matrix_float_product(shapes.values, factor(modes->values, count, TRANSPOSED),
                             factor(reader->from_commands.values, points, AS_IS), count, actuators,
                             points);
        for (size_t i = 0; i < array_count(&shapes); i++)
            shapes.values[i] /= gains->values[i / points];
        matrix_float_product(paths->values, factor(reader->projector.values, actuators, TRANSPOSED),
                             factor(shapes.values, points, AS_IS), actuators, count, points);
    }
    array_free(&shapes);
    return done;
}

bool wavefront_reader_suit(struct wavefront_reader *reader, const struct influence *influence,
                           const struct array *matrix, const struct array *modes,
                           const struct array *optical_gains, struct error *error)
{
    int points = reader->points = influence->points;
    reader->actuators = influence->actuators;
    reader->slopes = (int)(array_count(matrix) / reader->actuators);
    struct matrix dense = {0};
    struct array compensated = {0};
    array_free(&reader->from_commands);
    bool done =
        influence_dense(&dense, influence, error) &&
        matrix_to_array(&reader->from_commands, &dense, AS_IS, error) &&
        (!optical_gains->values || compensate(&compensated, reader, modes, optical_gains, error)) &&
        make_room(&reader->from_slopes, reader->slopes, points, error);
    const struct array *paths = compensated.values ? &compensated : &reader->from_commands;
    if (done)
        matrix_float_product(
            reader->from_slopes.values, factor(matrix->values, reader->slopes, TRANSPOSED),
            factor(paths->values, points, AS_IS), reader->slopes, reader->actuators, points);
    matrix_free(&dense);
    array_free(&compensated);
    return done;
}

void wavefront_reader_free(struct wavefront_reader *reader)
{
    array_free(&reader->from_commands);
    array_free(&reader->from_slopes);
    array_free(&reader->projector);
    *reader = (struct wavefront_reader){0};
}

void wavefront_of_slopes(const struct wavefront_reader *reader, float *paths_m, const float *slopes,
                         int frames)
{
    matrix_float_product(paths_m, factor(slopes, reader->slopes, AS_IS),
                         factor(reader->from_slopes.values, reader->points, AS_IS), frames,
                         reader->slopes, reader->points);
}

void wavefront_of_commands(const struct wavefront_reader *reader, float *paths_m,
                           const float *commands, int frames)
{
    matrix_float_product(paths_m, factor(commands, reader->actuators, AS_IS),
                         factor(reader->from_commands.values, reader->points, AS_IS), frames,
                         reader->actuators, reader->points);
}
