#include "kernels/cuda/plan.h"

#include "kernels/cuda/panels.h"
#include "kernels/cuda/tiles.h"

#define MOST_READERS 32 /* the ingest thread rings a doorbell for each */

static bool measure_capacity(const struct engine_spec *spec, struct gpu_capacity *capacity,
                             struct error *error)
{
    int count, l2_bytes;
    if (!GPU_CHECK(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, spec->device),
                   error) ||
        !GPU_CHECK(cudaDeviceGetAttribute(&l2_bytes, cudaDevAttrL2CacheSize, spec->device),
                   error) ||
        !GPU_CHECK(persistent_shared_limit(spec->device, &capacity->shared_bytes), error))
        return false;
    capacity->multiprocessors =
        spec->multiprocessors ? LESSER(spec->multiprocessors, count) : count;
    capacity->l2_bytes = l2_bytes;
    return capacity->multiprocessors >= 2 ||
           error_runtime(error, "the cuda engine needs two multiprocessors; use cuda-launch");
}

/* A sixteenth of the blocks read, which is enough to fill the bus, and a few more if the
 * multipliers leave them over. */
static void share_blocks(struct persistent_arguments *arguments, const struct engine_spec *spec,
                         const struct gpu_capacity *capacity)
{
    int blocks = capacity->multiprocessors, tiles = GREATER(arguments->tile_count, 1);
    int readers = LESSER(tiles, GREATER(blocks / 16, 1));
    arguments->layout = panels_lay_out(spec, blocks - readers, capacity);
    arguments->multipliers = LESSER(arguments->layout.panels, blocks - readers);
    readers = LESSER(blocks - arguments->multipliers, MOST_READERS);
    arguments->readers = LESSER(readers, tiles);
}

static bool upload_tables(struct launcher *launcher, const struct tiling *tiling,
                          struct error *error)
{
    struct persistent_arguments *to = &launcher->arguments;
    struct gpu *gpu = &launcher->shared->gpu;
    size_t boxes = to->box_count;
    int *places = launcher->shared->sensor_staging;
    for (int i = 0; i < 2 * to->box_count; i++)
        places[launcher->shared->engine.slope_indices[i]] = i;
    to->scratch_floats = tiling->largest_unstaged;
    return gpu_duplicate(gpu, &to->streamed_place, places, 2 * boxes * sizeof *places, error) &&
           gpu_duplicate(gpu, &to->corners, tiling->corners, boxes * sizeof *tiling->corners,
                         error) &&
           gpu_allocate(gpu, &to->scratch, sizeof(float) * to->readers * to->scratch_floats,
                        error) &&
           gpu_duplicate(gpu, &to->boxes, tiling->boxes, boxes * sizeof *tiling->boxes, error) &&
           gpu_duplicate(gpu, &to->tiles, tiling->tiles, tiling->tile_count * sizeof *tiling->tiles,
                         error) &&
           gpu_duplicate(gpu, &to->units, tiling->units, tiling->unit_count * sizeof *tiling->units,
                         error);
}

static bool allocate_buffers(struct launcher *launcher, struct error *error)
{
    struct persistent_arguments *to = &launcher->arguments;
    struct engine *engine = &launcher->shared->engine;
    struct gpu *gpu = &launcher->shared->gpu;
    to->tagged_stride = ROUND_UP(2 * to->box_count, 16);
    struct gpu_engine *shared = launcher->shared;
    shared->product = (struct product_inbox){.pieces = to->layout.panels,
                                             .piece_values = to->layout.quads * QUAD};
    shared->flux =
        (struct product_inbox){.pieces = to->readers, .piece_values = engine->spec.sensor_count};
    bool made =
        gpu_engine_create_inboxes(shared, error) &&
        gpu_allocate_pinned(gpu, &to->doorbells, to->readers * sizeof *to->doorbells, error) &&
        gpu_allocate_pinned(gpu, &to->finished, sizeof(uint32_t), error) &&
        gpu_allocate(gpu, &to->signals, sizeof *to->signals, error) &&
        gpu_allocate(gpu, &to->tagged, sizeof *to->tagged * to->tagged_stride * TAGGED_COPIES,
                     error);
    for (int bank = 0; made && bank < ENGINE_BANKS; bank++) {
        to->sensors[bank] = launcher->shared->sensors[bank];
        made = gpu_allocate(gpu, &to->matrices[bank], panels_matrix_bytes(&to->layout), error) &&
               gpu_allocate(gpu, &to->row_scales[bank],
                            panels_row_count(&to->layout) * sizeof(float), error);
    }
    for (int slot = 0; slot < ENGINE_SLOTS; slot++)
        to->pixels[slot] = engine->pixels[slot];
    to->pupil_pixels = shared->pupil_pixels;
    to->kept = (float2 *)shared->kept;
    to->sides = shared->sides;
    to->slopes = engine->slopes;
    to->product = shared->product.words;
    to->fluxes = shared->flux.words;
    engine->info.device_bytes = gpu->device_bytes;
    return made;
}

bool plan_kernel(struct launcher *launcher, struct error *error)
{
    const struct engine *engine = &launcher->shared->engine;
    struct persistent_arguments *arguments = &launcher->arguments;
    struct gpu_capacity capacity;
    struct tiling tiling = {0};
    bool made = measure_capacity(&engine->spec, &capacity, error) &&
                tiling_make(&tiling, engine, capacity.shared_bytes, error);
    if (made) {
        arguments->width = engine->spec.width;
        arguments->box_count = engine->stream_count;
        arguments->late_pyramid = engine->pyramid.in_use;
        arguments->tile_count = tiling.tile_count;
        share_blocks(arguments, &engine->spec, &capacity);
        launcher->shared_bytes =
            GREATER(tiling.shared_bytes, panels_shared_bytes(&arguments->layout));
        made = upload_tables(launcher, &tiling, error) && allocate_buffers(launcher, error);
    }
    tiling_free(&tiling);
    return made;
}
