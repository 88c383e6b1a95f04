/* Divides a lone pyramid by its flux F after the product:
 * matrix . (values / F - reference) = (matrix . values) / F - matrix . reference. */
#include "base/os/memory.h"
#include "kernels/backend.h"

#include <stdlib.h>
#include <string.h>

bool pyramid_allocate(struct engine *engine, struct error *error)
{
    struct late_pyramid *pyramid = &engine->pyramid;
    for (int bank = 0; bank < ENGINE_BANKS; bank++)
        pyramid->references[bank] = memory_zeroed(engine->stream_count, 2 * sizeof(float));
    pyramid->reference_product = memory_zeroed(engine->spec.actuators, sizeof(float));
    return (pyramid->references[0] && pyramid->references[1] && pyramid->reference_product) ||
           error_no_memory(error);
}

void pyramid_free(struct engine *engine)
{
    for (int bank = 0; bank < ENGINE_BANKS; bank++)
        free(engine->pyramid.references[bank]);
    free(engine->pyramid.reference_product);
}

void pyramid_load(struct engine *engine, int bank, const struct engine_sensor *sensor)
{
    for (int i = 0; i < 2 * engine->stream_count; i++)
        engine->pyramid.references[bank][i] = sensor->reference ? sensor->reference[i] : 0;
    engine->pyramid.min_fluxes[bank] = sensor->levels[0].min_flux;
}

static uint64_t loads_of_job(const struct engine *engine)
{
    int bank = engine->job.sensor_bank;
    return (uint64_t)(engine->sensor_loads[bank] * ENGINE_BANKS + bank) << 32 |
           engine_matrix_load(engine);
}

bool pyramid_needs_reference_product(const struct engine *engine)
{
    return engine->pyramid.in_use && engine->pyramid.product_of != loads_of_job(engine);
}

void pyramid_keep_reference_product(struct engine *engine)
{
    memcpy(engine->pyramid.reference_product, engine->product,
           engine->spec.actuators * sizeof(float));
    engine->pyramid.product_of = loads_of_job(engine);
}

VECTORISED static void scale_about(float *restrict values, const float *restrict reference,
                                   float scale, int count)
{
    if (scale == 0)
        memset(values, 0, count * sizeof *values);
    else
        for (int i = 0; i < count; i++)
            values[i] = values[i] * scale - reference[i];
}

/* Infinite light must spoil the product, rather than pass for none. */
void pyramid_divide_product(struct engine *engine)
{
    struct late_pyramid *pyramid = &engine->pyramid;
    float mean = PYRAMID_PUPILS * engine->fluxes[0] / (float)engine->spec.box_count;
    bool lit = mean > pyramid->min_fluxes[engine->job.sensor_bank];
    pyramid->scale = !isfinite(mean) ? NAN : lit ? 1 / mean : 0;
    pyramid->divided = true;
    scale_about(engine->product, pyramid->reference_product, pyramid->scale,
                engine->spec.actuators);
}

void pyramid_divide_slopes(struct engine *engine)
{
    scale_about(engine->slopes, engine->pyramid.references[engine->job.sensor_bank],
                engine->pyramid.scale, 2 * engine->stream_count);
}
