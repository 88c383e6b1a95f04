#include "ao/estimate/wavefront_reader.h"

#include "ao/linalg/floats.h"
#include "ao/modes/projector.h"

#include <stdlib.h>

/* Makes (actuators, points): the true wavefront for a command that the sensor has measured. */
static bool compensate(struct array *paths, struct wavefront_reader *reader,
                       const struct array *modes, const struct array *gains, struct error *error)
{
    struct array shapes = {0};
    if (!reader->projector.values && !projector_of_modes(&reader->projector, modes, error)) {
        floats_free(&reader->projector);
        return false;
    }
    bool done = floats_make_resident(&reader->projector, error) &&
                floats_product(&shapes, modes, TRANSPOSED, &reader->from_commands, AS_IS, error);
    for (size_t i = 0; done && i < array_count(&shapes); i++)
        shapes.values[i] /= gains->values[i / reader->points];
    done = done && floats_product(paths, &reader->projector, TRANSPOSED, &shapes, AS_IS, error) &&
           floats_bring_back(paths, error);
    array_free(&shapes);
    return done;
}

bool wavefront_reader_suit(struct wavefront_reader *reader, const struct influence *influence,
                           const struct array *matrix, const struct array *modes,
                           const struct array *optical_gains, struct error *error)
{
    reader->points = influence->points;
    struct matrix dense = {0};
    struct array compensated = {0};
    array_free(&reader->from_commands);
    array_free(&reader->from_slopes);
    bool done =
        influence_dense(&dense, influence, error) &&
        matrix_to_array(&reader->from_commands, &dense, AS_IS, error) &&
        (!optical_gains->values || compensate(&compensated, reader, modes, optical_gains, error)) &&
        floats_product(&reader->from_slopes, matrix, TRANSPOSED,
                       optical_gains->values ? &compensated : &reader->from_commands, AS_IS, error);
    matrix_free(&dense);
    floats_free(&compensated);
    return done;
}

void wavefront_reader_free(struct wavefront_reader *reader)
{
    array_free(&reader->from_commands);
    array_free(&reader->from_slopes);
    floats_free(&reader->projector);
    *reader = (struct wavefront_reader){0};
}

void wavefront_read(float *paths_m, const struct array *from, const float *values, int frames)
{
    int inner = (int)from->shape[0], points = (int)from->shape[1];
    matrix_float_product(paths_m, (struct float_factor){values, inner, AS_IS},
                         (struct float_factor){from->values, points, AS_IS}, frames, inner, points);
}
