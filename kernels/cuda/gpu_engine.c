#include "kernels/cuda/gpu_engine.h"

#include "base/log.h"
#include "base/memory.h"

#include <stdlib.h>

#define STAGED_FLOATS (GPU_STAGING_BYTES / sizeof(float))
_Static_assert(MAX_SLOPES + 2 <= STAGED_FLOATS, "a reference is staged in one piece");

static size_t padded_pixel_count(const struct engine *engine)
{
    return ROUND_UP(engine_pixel_count(engine), 64);
}

static bool allocate_sensor(struct gpu_engine *shared, struct device_sensor *sensor,
                            struct error *error)
{
    size_t pixels = padded_pixel_count(&shared->engine);
    size_t slopes = 2 * (size_t)shared->engine.spec.box_count;
    if (!gpu_allocate(&shared->gpu, &sensor->dark, (2 * pixels + slopes + 2) * sizeof(float),
                      error))
        return false;
    sensor->flat_field = sensor->dark + pixels;
    sensor->reference = sensor->flat_field + pixels;
    sensor->levels = sensor->reference + slopes;
    return true;
}

bool gpu_engine_create(struct gpu_engine *shared, struct error *error)
{
    struct engine *engine = &shared->engine;
    struct gpu *gpu = &shared->gpu;
    size_t slot_bytes = padded_pixel_count(engine) * PIXEL_MAX_BYTES;
    bool made = gpu_open(gpu, engine->spec.device, error) &&
                gpu_allocate_pinned(gpu, &shared->sensor_staging, GPU_STAGING_BYTES, error) &&
                gpu_allocate_pinned(gpu, &shared->matrix_staging, GPU_STAGING_BYTES, error) &&
                gpu_allocate_pinned(gpu, &engine->slopes,
                                    2 * sizeof(float) * engine->spec.box_count, error);
    for (int slot = 0; made && slot < ENGINE_SLOTS; slot++)
        made = gpu_allocate_pinned(gpu, &engine->pixels[slot], slot_bytes, error);
    for (int bank = 0; made && bank < ENGINE_BANKS; bank++)
        made = allocate_sensor(shared, &shared->sensors[bank], error);
    return made;
}

static bool allocate_values(struct product_inbox *inbox)
{
    inbox->piece_words = ROUND_UP(inbox->piece_values, CACHE_LINE / (int)sizeof(float));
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
    shared->flux.words = product->words + (size_t)product->pieces * product->piece_words;
    shared->engine.product = product->values;
    return true;
}

void gpu_engine_expect(struct gpu_engine *shared)
{
    product_expect(&shared->product);
    product_expect(&shared->flux);
}

static float add_up(const struct product_inbox *inbox)
{
    double sum = 0;
    for (int i = 0; i < inbox->pieces * inbox->piece_values; i++)
        sum += inbox->values[i];
    return (float)sum;
}

/* The flux comes first, so it is added up while the product is on its way. */
bool gpu_engine_take(struct gpu_engine *shared)
{
    if (shared->flux.taken < shared->flux.pieces) {
        if (!product_take(&shared->flux))
            return false;
        shared->engine.fluxes[0] = add_up(&shared->flux);
    }
    return product_take(&shared->product);
}

void gpu_engine_destroy(struct gpu_engine *shared)
{
    gpu_close(&shared->gpu);
    free(shared->product.values);
    free(shared->flux.values);
}

/* A NULL image is `fallback` everywhere. */
static bool upload_image(struct gpu_engine *shared, float *target, const float *image,
                         float fallback, struct error *error)
{
    float *staging = shared->sensor_staging;
    size_t count = engine_pixel_count(&shared->engine);
    for (size_t done = 0; done < count; done += STAGED_FLOATS) {
        size_t piece = LESSER(count - done, STAGED_FLOATS);
        for (size_t i = 0; i < piece; i++)
            staging[i] = image ? image[done + i] : fallback;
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
    if (!upload_image(shared, target->dark, sensor->dark, 0, error) ||
        !upload_image(shared, target->flat_field, sensor->flat_field, 1, error))
        return false;
    float *staging = shared->sensor_staging;
    int slopes = 2 * engine->spec.box_count;
    for (int column = 0; column < slopes; column++)
        staging[column] =
            sensor->reference ? sensor->reference[engine_slope_index(engine, column)] : 0;
    staging[slopes] = sensor->levels[0].threshold; /* the levels follow the reference */
    staging[slopes + 1] = sensor->levels[0].min_flux;
    return gpu_upload(&shared->gpu, target->reference, staging, (slopes + 2) * sizeof(float),
                      error);
}

bool gpu_engine_drain(struct gpu_engine *shared)
{
    if (!shared->gpu.work)
        return true;
    cudaError_t status = gpu_await(&shared->gpu, shared->engine.spec.timeout_ns, NULL);
    if (status != cudaSuccess)
        log_warning("the GPU's work did not end well: %s", gpu_failure_text(status));
    return status != cudaErrorNotReady;
}
