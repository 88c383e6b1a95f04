#include "kernels/cuda/gpu_engine.h"

#include "base/core/log.h"
#include "base/os/memory.h"

#include <stdlib.h>
#include <string.h>

#define STAGED_FLOATS (GPU_STAGING_BYTES / sizeof(float))
_Static_assert(MAX_SLOPES <= STAGED_FLOATS, "a reference is staged in one piece");

static size_t padded_pixel_count(const struct engine *engine)
{
    return ROUND_UP(engine_pixel_count(engine), 64);
}

static bool allocate_sensor(struct gpu_engine *shared, struct device_sensor *sensor,
                            struct error *error)
{
    size_t pixels = padded_pixel_count(&shared->engine);
    size_t images = shared->engine.any_pattern ? 4 : 3;
    size_t floats = images * pixels + 2 * (size_t)shared->engine.stream_count;
    if (!gpu_allocate(&shared->gpu, &sensor->dark, floats * sizeof(float) + sizeof *sensor->levels,
                      error))
        return false;
    sensor->flat_field = sensor->dark + pixels;
    sensor->weights = sensor->dark + 2 * pixels;
    sensor->pattern = images > 3 ? sensor->dark + 3 * pixels : NULL;
    sensor->reference = sensor->dark + images * pixels;
    sensor->levels = (struct device_levels *)(sensor->dark + floats);
    return true;
}

static bool allocate_pyramids(struct gpu_engine *shared, struct error *error)
{
    const struct engine *engine = &shared->engine;
    size_t count = engine->stream_count;
    if (!engine->any_pyramid)
        return true;
    return gpu_duplicate(&shared->gpu, &shared->pupil_pixels, engine->pupil_pixels,
                         count * sizeof *engine->pupil_pixels, error) &&
           gpu_allocate(&shared->gpu, &shared->kept, count * sizeof(float[2]), error);
}

bool gpu_engine_create(struct gpu_engine *shared, struct error *error)
{
    struct engine *engine = &shared->engine;
    struct gpu *gpu = &shared->gpu;
    size_t slot_bytes = padded_pixel_count(engine) * PIXEL_MAX_BYTES;
    bool made =
        gpu_open(gpu, engine->spec.device, error) &&
        gpu_allocate_pinned(gpu, &shared->sensor_staging, GPU_STAGING_BYTES, error) &&
        gpu_allocate_pinned(gpu, &shared->matrix_staging, GPU_STAGING_BYTES, error) &&
        gpu_allocate_pinned(gpu, &engine->slopes, 2 * sizeof(float) * engine->stream_count, error);
    for (int slot = 0; made && slot < ENGINE_SLOTS; slot++)
        made = gpu_allocate_pinned(gpu, &engine->pixels[slot], slot_bytes, error);
    for (int bank = 0; made && bank < ENGINE_BANKS; bank++)
        made = allocate_sensor(shared, &shared->sensors[bank], error);
    return made && allocate_pyramids(shared, error);
}

static bool allocate_values(struct product_inbox *inbox)
{
    inbox->values = memory_zeroed(1, product_inbox_bytes(inbox));
    return inbox->values;
}

size_t gpu_engine_inbox_bytes(const struct gpu_engine *shared)
{
    return product_inbox_bytes(&shared->product) + product_inbox_bytes(&shared->flux);
}

bool gpu_engine_create_inboxes(struct gpu_engine *shared, struct error *error)
{
    struct product_inbox *product = &shared->product;
    if (!allocate_values(product) || !allocate_values(&shared->flux))
        return error_no_memory(error);
    if (!gpu_allocate_pinned(&shared->gpu, &product->words, gpu_engine_inbox_bytes(shared), error))
        return false;
    shared->flux.words = (void *)((char *)product->words + product_inbox_bytes(product));
    shared->engine.product = product->values;
    return true;
}

void gpu_engine_expect(struct gpu_engine *shared)
{
    product_expect(&shared->product);
    product_expect(&shared->flux);
}

static void add_up(const struct product_inbox *inbox, int sensors, float *fluxes)
{
    for (int sensor = 0; sensor < sensors; sensor++) {
        double sum = 0;
        for (int i = sensor; i < inbox->pieces * inbox->piece_values; i += sensors)
            sum += inbox->values[i];
        fluxes[sensor] = (float)sum;
    }
}

/* The flux comes first, so it is added up while the product is on its way. */
bool gpu_engine_take(struct gpu_engine *shared)
{
    if (shared->flux.taken < shared->flux.pieces) {
        if (!product_take(&shared->flux))
            return false;
        add_up(&shared->flux, shared->engine.spec.sensor_count, shared->engine.fluxes);
    }
    return product_take(&shared->product);
}

void gpu_engine_destroy(struct gpu_engine *shared)
{
    gpu_close(&shared->gpu);
    free(shared->product.values);
    free(shared->flux.values);
    free(shared->side.values);
}

static float flat_field_at(const struct engine_sensor *sensor, size_t pixel)
{
    return sensor->flat_field ? sensor->flat_field[pixel] : 1;
}

static bool upload_image(struct gpu_engine *shared, float *target,
                         const struct engine_sensor *sensor,
                         float (*value_at)(const struct engine_sensor *, size_t),
                         struct error *error)
{
    float *staging = shared->sensor_staging;
    size_t count = engine_pixel_count(&shared->engine);
    for (size_t done = 0; done < count; done += STAGED_FLOATS) {
        size_t piece = LESSER(count - done, STAGED_FLOATS);
        for (size_t i = 0; i < piece; i++)
            staging[i] = value_at(sensor, done + i);
        if (!gpu_upload(&shared->gpu, target + done, staging, piece * sizeof(float), error))
            return false;
    }
    return true;
}

bool gpu_engine_load_sensor(struct engine *engine, int bank, const struct engine_sensor *sensor,
                            struct error *error)
{
    struct gpu_engine *shared = (struct gpu_engine *)engine;
    const struct device_sensor *target = &shared->sensors[bank];
    struct gpu *gpu = &shared->gpu;
    float *staging = shared->sensor_staging;
    size_t bytes = engine_pixel_count(engine) * sizeof(float);
    struct device_levels levels = {.weighted = sensor->weights != NULL};
    memcpy(levels.of_sensor, sensor->levels, sizeof levels.of_sensor);
    engine_stream_reference(engine, sensor->reference, staging);
    return gpu_upload(gpu, target->reference, staging, engine->stream_count * sizeof(float[2]),
                      error) &&
           gpu_upload_staged(gpu, target->levels, &levels, sizeof levels, staging, error) &&
           upload_image(shared, target->dark, sensor, engine_dark_at, error) &&
           upload_image(shared, target->flat_field, sensor, flat_field_at, error) &&
           (!sensor->weights ||
            gpu_upload_staged(gpu, target->weights, sensor->weights, bytes, staging, error)) &&
           (!target->pattern ||
            gpu_upload_staged(gpu, target->pattern, sensor->pattern, bytes, staging, error));
}

bool gpu_engine_drain(struct gpu_engine *shared)
{
    if (!shared->gpu.work)
        return true;
    cudaError_t status = gpu_await(&shared->gpu, shared->engine.spec.timeout_ns, NULL);
    if (status != cudaSuccess)
        log_warning("the GPU's work did not end well: %s", gpu_failure_text(&shared->gpu, status));
    return status != cudaErrorNotReady;
}
