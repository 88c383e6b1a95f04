/* The host's side of the persistent kernel. For a frame it makes no CUDA call: it writes doorbells
 * and watches pinned memory. */
#include "base/clock.h"
#include "kernels/cuda/panels.h"
#include "kernels/cuda/tiles.h"

_Static_assert(PERSISTENT_SLOTS == ENGINE_SLOTS && PERSISTENT_BANKS == ENGINE_BANKS &&
                   BELL_FORMAT_SHIFT == ANNOUNCED_FORMAT_SHIFT && sizeof(struct doorbell) == 128,
               "the kernel and the engine interface agree");

#define MOST_READERS 32 /* the ingest thread rings a doorbell for each */

struct cuda_engine {
    struct gpu_engine shared;
    struct persistent_arguments arguments;
    struct doorbell *doorbells;
    bool launched;
    _Atomic uint32_t loads[ENGINE_BANKS]; /* how often each matrix bank was filled */

    /* The output thread's. */
    alignas(CACHE_LINE) uint32_t ticket, job;
    uint64_t matrix_on_chip; /* its bank and load */
};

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

static bool upload_tables(struct cuda_engine *cuda, const struct tiling *tiling,
                          struct error *error)
{
    struct persistent_arguments *to = &cuda->arguments;
    struct gpu *gpu = &cuda->shared.gpu;
    size_t boxes = to->box_count;
    int *places = cuda->shared.sensor_staging;
    for (int i = 0; i < to->box_count; i++)
        places[cuda->shared.engine.stream[i].index] = i;
    return gpu_duplicate(gpu, &to->streamed_place, places, boxes * sizeof *places, error) &&
           gpu_duplicate(gpu, &to->boxes, tiling->boxes, boxes * sizeof *tiling->boxes, error) &&
           gpu_duplicate(gpu, &to->tiles, tiling->tiles, tiling->tile_count * sizeof *tiling->tiles,
                         error) &&
           gpu_duplicate(gpu, &to->units, tiling->units, tiling->unit_count * sizeof *tiling->units,
                         error);
}

static bool allocate_buffers(struct cuda_engine *cuda, struct error *error)
{
    struct persistent_arguments *to = &cuda->arguments;
    struct engine *engine = &cuda->shared.engine;
    struct gpu *gpu = &cuda->shared.gpu;
    to->tagged_stride = ROUND_UP(2 * to->box_count, 16);
    bool made =
        gpu_engine_create_inbox(&cuda->shared, to->layout.panels, to->layout.quads * QUAD, error) &&
        gpu_allocate_pinned(gpu, &cuda->doorbells, to->readers * sizeof *cuda->doorbells, error) &&
        gpu_allocate_pinned(gpu, &to->finished, sizeof *to->finished, error) &&
        gpu_allocate(gpu, &to->signals, sizeof *to->signals, error) &&
        gpu_allocate(gpu, &to->tagged, sizeof *to->tagged * to->tagged_stride * TAGGED_COPIES,
                     error);
    for (int bank = 0; made && bank < ENGINE_BANKS; bank++) {
        to->sensors[bank] = cuda->shared.sensors[bank];
        made = gpu_allocate(gpu, &to->matrices[bank], panels_matrix_bytes(&to->layout), error) &&
               gpu_allocate(gpu, &to->row_scales[bank],
                            panels_row_count(&to->layout) * sizeof(float), error);
    }
    for (int slot = 0; slot < ENGINE_SLOTS; slot++)
        to->pixels[slot] = engine->pixels[slot];
    to->doorbells = cuda->doorbells;
    to->slopes = engine->slopes;
    to->product = cuda->shared.inbox.words;
    engine->info.device_bytes = gpu->device_bytes;
    return made;
}

static bool launch(struct cuda_engine *cuda, const struct gpu_capacity *capacity,
                   const struct tiling *tiling, struct error *error)
{
    const struct engine_spec *spec = &cuda->shared.engine.spec;
    struct persistent_arguments *arguments = &cuda->arguments;
    arguments->width = spec->width;
    arguments->box_count = spec->box_count;
    arguments->tile_count = tiling->tile_count;
    share_blocks(arguments, spec, capacity);
    if (!upload_tables(cuda, tiling, error) || !allocate_buffers(cuda, error))
        return false;
    cuda->ticket = spec->first_ticket;
    size_t shared_bytes = GREATER(tiling->shared_bytes, panels_shared_bytes(&arguments->layout));
    cuda->launched =
        GPU_CHECK(persistent_launch(arguments, shared_bytes, cuda->shared.gpu.work), error);
    return cuda->launched;
}

static bool create(struct engine *engine, struct error *error)
{
    struct cuda_engine *cuda = (struct cuda_engine *)engine;
    struct gpu_capacity capacity;
    struct tiling tiling = {0};
    bool made = gpu_engine_create(&cuda->shared, error) &&
                measure_capacity(&engine->spec, &capacity, error) &&
                tiling_make(&tiling, engine, capacity.shared_bytes, error) &&
                launch(cuda, &capacity, &tiling, error);
    tiling_free(&tiling);
    return made;
}

static bool load_matrix(struct engine *engine, int bank, const float *matrix, struct error *error)
{
    struct cuda_engine *cuda = (struct cuda_engine *)engine;
    const struct persistent_arguments *to = &cuda->arguments;
    cuda->loads[bank]++;
    return panels_upload(&cuda->shared, &to->layout, matrix, to->matrices[bank],
                         to->row_scales[bank], error);
}

/* Reader 0 has a frame's last rows, so it is told first. */
static void announce(struct engine *engine, int slot, uint32_t announcement)
{
    struct cuda_engine *cuda = (struct cuda_engine *)engine;
    for (int reader = 0; reader < cuda->arguments.readers; reader++)
        __atomic_store_n(&cuda->doorbells[reader].slots[slot].half.announcement, announcement,
                         __ATOMIC_RELEASE);
}

static void post_job(struct cuda_engine *cuda, uint32_t flags)
{
    cuda->job = ++cuda->ticket << JOB_TICKET_SHIFT | JOB_VALID | flags;
    for (int reader = 0; reader < cuda->arguments.readers; reader++)
        __atomic_store_n(&cuda->doorbells[reader].job, cuda->job, __ATOMIC_RELEASE);
}

static void start(struct engine *engine)
{
    struct cuda_engine *cuda = (struct cuda_engine *)engine;
    struct engine_job job = engine->job;
    uint64_t matrix = (uint64_t)cuda->loads[job.matrix_bank] * ENGINE_BANKS + job.matrix_bank;
    product_expect(&cuda->shared.inbox);
    post_job(cuda, job.slot | (job.sensor_bank ? JOB_SENSOR_BANK : 0) |
                       (job.matrix_bank ? JOB_MATRIX_BANK : 0) |
                       (matrix != cuda->matrix_on_chip ? JOB_NEW_MATRIX : 0));
    cuda->matrix_on_chip = matrix;
}

static enum engine_progress poll(struct engine *engine)
{
    struct gpu_engine *shared = (struct gpu_engine *)engine;
    if (engine_announced(engine).rows < engine_rows_needed(engine))
        return ENGINE_NEEDS_ROWS;
    return product_take(&shared->inbox, engine->product) ? ENGINE_DONE : ENGINE_BUSY;
}

static void mark_dropped(struct cuda_engine *cuda, bool dropped)
{
    int slot = cuda->shared.engine.job.slot;
    for (int reader = 0; reader < cuda->arguments.readers; reader++)
        __atomic_store_n(&cuda->doorbells[reader].slots[slot].half.dropped, dropped,
                         __ATOMIC_RELEASE);
}

static bool await_finished(struct cuda_engine *cuda)
{
    int64_t start_ns = clock_now_ns();
    for (;;) {
        bool late = clock_now_ns() - start_ns > cuda->shared.engine.spec.timeout_ns;
        /* Pairs with the release in the kernel's finish_job(). */
        if (__atomic_load_n(cuda->arguments.finished, __ATOMIC_ACQUIRE) == cuda->job)
            return true;
        if (late)
            return false;
    }
}

/* The kernel has no way out of a job but its end, which keeps every block in step: a dropped job
 * runs through without waiting for rows. */
static bool finish(struct engine *engine)
{
    struct cuda_engine *cuda = (struct cuda_engine *)engine;
    bool dropped = cuda->shared.inbox.taken < cuda->shared.inbox.pieces;
    if (dropped)
        mark_dropped(cuda, true);
    if (!await_finished(cuda))
        return false;
    if (dropped)
        mark_dropped(cuda, false);
    return true;
}

static const char *failure(struct engine *engine)
{
    return gpu_failure_text(cudaStreamQuery(((struct gpu_engine *)engine)->gpu.work));
}

static void destroy(struct engine *engine)
{
    struct cuda_engine *cuda = (struct cuda_engine *)engine;
    if (cuda->launched)
        post_job(cuda, JOB_STOP);
    if (gpu_engine_drain(&cuda->shared))
        gpu_engine_destroy(&cuda->shared);
}

const struct engine_backend engine_cuda = {
    .name = "cuda",
    .size = sizeof(struct cuda_engine),
    .create = create,
    .destroy = destroy,
    .load_sensor = gpu_engine_load_sensor,
    .load_matrix = load_matrix,
    .announce = announce,
    .start = start,
    .poll = poll,
    .finish = finish,
    .failure = failure,
};
