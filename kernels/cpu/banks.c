#include "kernels/cpu/banks.h"

#include "base/os/memory.h"
#include "kernels/half.h"

#include <stdlib.h>
#include <string.h>

/* Not less at a time, since every core of the process is interrupted for it. */
#define GIVE_BACK_BYTES ((size_t)8 << 20)

bool stored_sensor_create(struct stored_sensor *stored, const struct engine *engine)
{
    size_t pixels = engine_pixel_count(engine);
    stored->dark = memory_zeroed(pixels, sizeof(float));
    stored->flat_field = memory_zeroed(pixels, sizeof(float));
    stored->pattern = engine->any_pattern ? memory_zeroed(pixels, sizeof(float)) : NULL;
    stored->reference = memory_zeroed(engine->stream_count, 2 * sizeof(float));
    return stored->dark && stored->flat_field && stored->reference &&
           (stored->pattern || !engine->any_pattern);
}

/* Few benches have weights, so they take memory only while there are some. */
bool stored_sensor_load(struct stored_sensor *stored, const struct engine *engine,
                        const struct engine_sensor *sensor)
{
    size_t pixels = engine_pixel_count(engine);
    free(stored->weights);
    stored->weights = sensor->weights ? memory_untouched(pixels, sizeof(float)) : NULL;
    for (size_t i = 0; i < pixels; i++) {
        stored->dark[i] = engine_dark_at(sensor, i);
        stored->flat_field[i] = sensor->flat_field ? sensor->flat_field[i] : 1;
        if (stored->weights)
            stored->weights[i] = sensor->weights[i];
        if (stored->pattern)
            stored->pattern[i] = sensor->pattern ? sensor->pattern[i] : 0;
    }
    engine_stream_reference(engine, sensor->reference, stored->reference);
    memcpy(stored->levels, sensor->levels, sizeof stored->levels);
    return stored->weights || !sensor->weights;
}

void stored_sensor_destroy(struct stored_sensor *stored)
{
    free(stored->dark);
    free(stored->flat_field);
    free(stored->weights);
    free(stored->pattern);
    free(stored->reference);
}

static bool allocate_tiles(struct tiled_matrix *tiled, const struct engine_spec *spec)
{
    bool halves = spec->precision == ENGINE_FP16;
    size_t rows = (size_t)tiles_needed(spec) * TILE_ROWS;
    tiled->columns = engine_slope_count(spec);
    tiled->values =
        memory_untouched(rows * tiled->columns, halves ? sizeof(uint16_t) : sizeof(float));
    tiled->row_scales = halves ? memory_zeroed(rows, sizeof(float)) : NULL;
    return tiled->values && (tiled->row_scales || !halves);
}

static void fill_tile(struct tiled_matrix *tiled, const struct engine *engine, const float *matrix,
                      int tile)
{
    size_t first_row = (size_t)tile * TILE_ROWS, columns = tiled->columns;
    size_t rows = LESSER(TILE_ROWS, engine->spec.actuators - first_row);
    const float *source = matrix + first_row * columns;
    float *scales = tiled->row_scales ? tiled->row_scales + first_row : NULL;
    for (size_t row = 0; scales && row < rows; row++)
        scales[row] = half_row_scale(source + row * columns, columns);
    size_t value_bytes = scales ? sizeof(uint16_t) : sizeof(float);
    if (rows < TILE_ROWS)
        memset((char *)tiled->values + tiled_index(tiled, tile, 0) * value_bytes, 0,
               TILE_ROWS * columns * value_bytes);
    for (int column = 0; column < tiled->columns; column++) {
        const float *value = source + engine->slope_indices[column];
        size_t at = tiled_index(tiled, tile, column);
        for (size_t row = 0; row < rows; row++, value += columns)
            if (scales)
                ((uint16_t *)tiled->values)[at + row] = half_from_float(*value / scales[row]);
            else
                ((float *)tiled->values)[at + row] = *value;
    }
}

/* The new copy grows as the caller's shrinks, so that a swap holds two copies and not three. */
static void fill_tiles(struct tiled_matrix *tiled, const struct engine *engine, const float *matrix)
{
    size_t given_back = 0; /* in bytes, like `read` */
    for (int tile = 0; tile < tiles_needed(&engine->spec); tile++) {
        size_t read = tiled_index(tiled, tile, 0) * sizeof *matrix;
        if (engine->spec.consumes_matrices && read - given_back >= GIVE_BACK_BYTES) {
            memory_give_back((const char *)matrix + given_back, read - given_back);
            given_back = read;
        }
        fill_tile(tiled, engine, matrix, tile);
    }
}

bool tiled_matrix_load(struct tiled_matrix *tiled, const struct engine *engine, const float *matrix,
                       struct error *error)
{
    tiled_matrix_unload(tiled);
    if (!matrix)
        return true;
    if (!allocate_tiles(tiled, &engine->spec)) {
        tiled_matrix_unload(tiled);
        return error_runtime(error, "out of memory for a control matrix of %d x %d",
                             engine->spec.actuators, 2 * engine->stream_count);
    }
    fill_tiles(tiled, engine, matrix);
    return true;
}

void tiled_matrix_unload(struct tiled_matrix *tiled)
{
    free(tiled->values);
    free(tiled->row_scales);
    *tiled = (struct tiled_matrix){0};
}
