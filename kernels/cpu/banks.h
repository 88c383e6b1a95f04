/* The CPU engine's copies of the parameters, in the order in which it reads them. */
#pragma once

#include "kernels/cpu/routines.h"

bool stored_sensor_create(struct stored_sensor *stored, const struct engine *engine);
bool stored_sensor_load(struct stored_sensor *stored, const struct engine *engine,
                        const struct engine_sensor *sensor);
void stored_sensor_destroy(struct stored_sensor *stored);

/* Storage is held only while there is a matrix, since it can be most of the process's memory. */
bool tiled_matrix_load(struct tiled_matrix *tiled, const struct engine *engine, const float *matrix,
                       struct error *error);
void tiled_matrix_unload(struct tiled_matrix *tiled);

static inline int tiles_needed(const struct engine_spec *spec)
{
    return DIVIDE_UP(spec->actuators, TILE_ROWS);
}
