#include "kernels/cuda/plan.h"

#include "ao/linalg/solver.h"
#include "kernels/cuda/panels.h"
#include "kernels/cuda/tiles.h"

/* The ingest thread rings a doorbell for each, so there are more only for large frames. */
#define USUAL_READERS 32
#define MOST_READERS 48
#define READING_WORTH_A_DOORBELL 1e6

#define SOLVER_SHARE 5 /* the solver is left one in so many multiprocessors */

/* A block takes as long over a pixel as over this much of the matrix. */
#define PIXEL_BYTES 44
#define CORRELATED_PIXEL_BYTES 100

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
    if (solver_in_use != &solver_lapack)
        count -= GREATER(count / SOLVER_SHARE, 1);
    capacity->multiprocessors =
        spec->multiprocessors ? LESSER(spec->multiprocessors, count) : count;
    capacity->l2_bytes = l2_bytes;
    return capacity->multiprocessors >= 2 ||
           error_runtime(error, "the cuda engine needs two multiprocessors; use cuda-launch");
}

/* The readers' work on a whole frame, in bytes of the matrix. */
static double reading_work(const struct engine *engine)
{
    double reading = 0;
    for (int i = 0; i < engine->stream_count; i++) {
        const struct stream_box *one = &engine->stream[i];
        bool correlates = engine_method(engine, one->sensor)->correlates;
        reading += (double)one->box.width * one->box.height *
                   (correlates ? CORRELATED_PIXEL_BYTES : PIXEL_BYTES);
    }
    return reading;
}

/* From a sixteenth to a quarter of the blocks read, or three eighths for large frames, and more if
 * the multipliers leave them over. A reader's shared memory comes off every block's L1 cache, so it
 * may have only half. */
static struct readers share_blocks(struct persistent_arguments *arguments,
                                   const struct engine *engine, const struct gpu_capacity *capacity)
{
    double reading = reading_work(engine);
    double multiplying = 2.0 * engine->stream_count * engine->spec.actuators *
                         (engine->spec.precision == ENGINE_FP16 ? 2 : 4);
    int blocks = capacity->multiprocessors, fewest = GREATER(blocks / 16, 1);
    int wanted = (int)(blocks * reading / (reading + multiplying + 1));
    int most = (int)fmin(fmax(reading / READING_WORTH_A_DOORBELL, USUAL_READERS), MOST_READERS);
    int readers = LESSER(wanted, LESSER(blocks * most / (4 * USUAL_READERS), most));
    readers = GREATER(readers, fewest);
    arguments->layout = panels_lay_out(&engine->spec, blocks - readers, capacity);
    arguments->multipliers = LESSER(arguments->layout.panels, blocks - readers);
    return (struct readers){LESSER(blocks - arguments->multipliers, most),
                            capacity->shared_bytes / 2, wanted > fewest};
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
    to->scratch_floats = 2 * tiling->largest_unstaged;
    return gpu_duplicate(gpu, &to->streamed_place, places, 2 * boxes * sizeof *places, error) &&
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
    product_inbox_shape(&shared->product, to->layout.panels, to->layout.quads * QUAD);
    product_inbox_shape(&shared->flux, to->readers, engine->spec.sensor_count);
    bool made =
        gpu_engine_create_inboxes(shared, error) &&
        gpu_sides_create(shared, to->multipliers, error) &&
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
    if (!measure_capacity(&engine->spec, &capacity, error))
        return false;
    struct readers readers = share_blocks(arguments, engine, &capacity);
    bool made = tiling_make(&tiling, engine, readers, error);
    if (made) {
        arguments->width = engine->spec.width;
        arguments->scrambled = engine->scrambled;
        arguments->box_count = engine->stream_count;
        arguments->correlates = engine->any_correlation;
        arguments->late_pyramid = engine->pyramid.in_use;
        arguments->tile_count = tiling.tile_count;
        arguments->readers = LESSER(readers.count, GREATER(tiling.tile_count, 1));
        launcher->shared_bytes =
            GREATER(tiling.shared_bytes, panels_shared_bytes(&arguments->layout));
        made = upload_tables(launcher, &tiling, error) && allocate_buffers(launcher, error);
    }
    tiling_free(&tiling);
    return made;
}
