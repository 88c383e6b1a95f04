/* One system to measure: its geometry, its arrays, and every frame that its camera will deliver. */
#pragma once

#include "bench/cores.h"
#include "bench/pupil.h"
#include "rtc/loop/loop.h"

#define SCENE_NAME_BYTES (3 * 256)

struct scene {
    char name[SCENE_NAME_BYTES]; /* printable UTF-8 */
    double rate_hz;
    struct loop_spec spec; /* without devices and threads; every array is there */
    const uint16_t *noise; /* frames are cut from this */
    void *owned[8];
    int owned_count;
};

/* After either, and also after a failure, call scene_free(). */
bool scene_from_size(struct scene *scene, const struct size *size, bool shuffle,
                     const struct cores *cores, struct error *error);

/* Keeps the spec's arrays, and makes up those that it lacks. The law and the limits are the
 * benchmark's own, since random pixels must clip no actuator. */
bool scene_from_spec(struct scene *scene, const char *name, const struct loop_spec *spec,
                     bool shuffle, const struct cores *cores, struct error *error);
void scene_free(struct scene *scene);

/* Writes rows `first_row` up to `end_row` of a frame to their place in `pixels`. Real-time safe. */
void scene_draw(const struct scene *scene, uint64_t frame, int first_row, int end_row,
                uint16_t *pixels);

static inline size_t scene_pixels(const struct scene *scene)
{
    return (size_t)scene->spec.engine.width * scene->spec.engine.height;
}

static inline size_t scene_slopes(const struct scene *scene)
{
    return 2 * (size_t)scene->spec.engine.box_count;
}

static inline size_t scene_actuators(const struct scene *scene)
{
    return scene->spec.engine.actuators;
}

static inline size_t scene_matrix_bytes(const struct scene *scene, enum engine_precision precision)
{
    return scene_actuators(scene) * scene_slopes(scene) * (precision == ENGINE_FP16 ? 2 : 4);
}
