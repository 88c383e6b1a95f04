/* The host's side of the persistent kernel. For a frame it makes no CUDA call: it writes doorbells
 * and watches pinned memory. */
#include "base/os/clock.h"
#include "kernels/cuda/panels.h"
#include "kernels/cuda/plan.h"

_Static_assert(PERSISTENT_SLOTS == ENGINE_SLOTS && PERSISTENT_BANKS == ENGINE_BANKS &&
                   BELL_FORMAT_SHIFT == ANNOUNCED_FORMAT_SHIFT &&
                   sizeof(struct doorbell) % 128 == 0 &&
                   FLUX_WORDS * sizeof(uint32_t) == CACHE_LINE && MAX_SENSORS <= FLUX_WORDS,
               "the kernel and the engine interface agree");
_Static_assert(SIDES_AT_ONCE == ENGINE_SIDES_AT_ONCE, "and on the side products");

struct cuda_engine {
    struct gpu_engine shared;
    alignas(CACHE_LINE) struct launcher launcher;

    /* The output thread's. */
    alignas(CACHE_LINE) uint32_t ticket, job;
    uint32_t matrix_on_chip;       /* its bank and load; 0 for none */
    bool posted;                   /* the kernel has the job in hand */
    bool served;                   /* this launch has been given a job */
    int64_t started_ns, period_ns; /* of jobs */
};

static bool create(struct engine *engine, struct error *error)
{
    struct cuda_engine *cuda = (struct cuda_engine *)engine;
    cuda->launcher.shared = &cuda->shared;
    cuda->ticket = engine->spec.first_ticket;
    return gpu_engine_create(&cuda->shared, error) && plan_kernel(&cuda->launcher, error) &&
           launcher_start(&cuda->launcher, error);
}

static bool load_matrix(struct engine *engine, int bank, const float *matrix, struct error *error)
{
    struct cuda_engine *cuda = (struct cuda_engine *)engine;
    const struct persistent_arguments *to = &cuda->launcher.arguments;
    return panels_upload(&cuda->shared, &to->layout, matrix, to->matrices[bank],
                         to->row_scales[bank], error);
}

/* Writes a word of every reader's doorbell, given that of the first. That one has a frame's last
 * rows, so it is told first. */
static void ring(const struct cuda_engine *cuda, uint32_t *word, uint32_t value)
{
    for (size_t reader = 0; reader < (size_t)cuda->launcher.arguments.readers; reader++)
        __atomic_store_n(word + reader * (sizeof(struct doorbell) / sizeof *word), value,
                         __ATOMIC_RELEASE);
}

static void announce(struct engine *engine, int slot, uint32_t announcement)
{
    struct cuda_engine *cuda = (struct cuda_engine *)engine;
    ring(cuda, &cuda->launcher.arguments.doorbells->slots[slot].half.announcement,
         announcement | (engine->borrowed[slot] ? BELL_BORROWED : 0));
    if ((announcement & ((1U << ANNOUNCED_FORMAT_SHIFT) - 1)) == 0)
        pins_leave(&cuda->launcher.pins, slot);
}

/* A unit is fetched whole, so it must be aligned, and may overhang neither its camera nor the last
 * page. */
static bool can_read(const struct engine_loan *loan, bool alone, enum pixel_format format)
{
    size_t bytes =
        ROUND_UP((size_t)loan->place.width * loan->place.height, UNIT_PIXELS) * pixel_bytes(format);
    size_t offset = (uintptr_t)loan->pixels - (uintptr_t)loan->start;
    return (alone || loan->place.width % UNIT_PIXELS == 0) && (uintptr_t)loan->pixels % 8 == 0 &&
           offset + bytes <= ROUND_UP(loan->bytes, 4096);
}

/* Negative if no one camera has all of the sensor's boxes. */
static int camera_of(struct box bounds, const struct engine_loan *loans, int count)
{
    int camera = count - 1;
    while (camera > 0 && loans[camera].place.x > bounds.x)
        camera--;
    struct box place = loans[camera].place;
    return bounds.x + bounds.width <= place.x + place.width && box_end_row(&bounds) <= place.height
               ? camera
               : -1;
}

static bool borrow(struct engine *engine, int slot, const struct engine_loan *loans, int count,
                   enum pixel_format format)
{
    struct launcher *launcher = &((struct cuda_engine *)engine)->launcher;
    const char *on_gpu[MAX_CAMERAS];
    for (int i = 0; i < count; i++)
        if (!can_read(&loans[i], count == 1, format))
            return false;
    if (!pins_reach(&launcher->pins, slot, loans, count, on_gpu)) {
        if (pins_due(&launcher->pins))
            event_signal(&launcher->asked);
        return false;
    }
    for (int sensor = 0; sensor < engine->spec.sensor_count; sensor++) {
        int camera = camera_of(engine->bounds[sensor], loans, count);
        if (camera < 0)
            return false;
        struct box place = loans[camera].place;
        uint64_t source = ((uintptr_t)on_gpu[camera] - place.x * pixel_bytes(format)) |
                          (uint64_t)(engine->spec.width - place.width) << SOURCE_GAP_SHIFT;
        for (int reader = 0; reader < launcher->arguments.readers; reader++)
            launcher->arguments.doorbells[reader].sources[slot][sensor] = source;
    }
    return true;
}

/* The engine has failed if `reached` is not true in time. */
static bool await(struct cuda_engine *cuda, bool (*reached)(struct cuda_engine *))
{
    const struct engine_spec *spec = &cuda->shared.engine.spec;
    int64_t start_ns = clock_now_ns();
    while (cuda->launcher.phase != KERNEL_FAILED) {
        bool late = clock_now_ns() - start_ns > spec->timeout_ns;
        if (reached(cuda))
            return true;
        if (late)
            cuda->launcher.phase = KERNEL_FAILED;
        engine_meanwhile(spec);
    }
    return false;
}

static bool job_finished(struct cuda_engine *cuda)
{
    /* Pairs with the release in the kernel's finish_job(). */
    return polled_acquire(cuda->launcher.arguments.finished, 0) == cuda->job;
}

/* A side's job is left to end by itself, since its result comes some microseconds sooner. */
static void post_job(struct cuda_engine *cuda, uint32_t flags)
{
    if (cuda->job & JOB_SIDE)
        await(cuda, job_finished);
    cuda->job = ++cuda->ticket << JOB_TICKET_SHIFT | JOB_VALID | flags;
    ring(cuda, &cuda->launcher.arguments.doorbells->job, cuda->job);
}

static void post_product(struct cuda_engine *cuda, uint32_t flags)
{
    struct engine_job job = cuda->shared.engine.job;
    uint32_t matrix = engine_matrix_load(&cuda->shared.engine);
    gpu_engine_expect(&cuda->shared);
    post_job(cuda, flags | job.slot | (job.sensor_bank ? JOB_SENSOR_BANK : 0) |
                       (job.matrix_bank ? JOB_MATRIX_BANK : 0) |
                       (matrix != cuda->matrix_on_chip ? JOB_NEW_MATRIX : 0));
    cuda->matrix_on_chip = matrix;
}

static bool reference_multiplied(struct cuda_engine *cuda)
{
    return job_finished(cuda) && gpu_engine_take(&cuda->shared);
}

static void post_frame(struct cuda_engine *cuda)
{
    struct engine *engine = &cuda->shared.engine;
    if (pyramid_needs_reference_product(engine)) {
        post_product(cuda, JOB_REFERENCE);
        if (!await(cuda, reference_multiplied))
            return;
        pyramid_keep_reference_product(engine);
    }
    post_product(cuda, engine->plain[engine->job.sensor_bank] ? JOB_PLAIN : 0);
    cuda->posted = cuda->served = true;
}

static bool kernel_called_up(struct cuda_engine *cuda)
{
    enum kernel_phase phase = cuda->launcher.phase;
    if (phase == KERNEL_OFF)
        launcher_ask(&cuda->launcher, KERNEL_WANTED);
    return phase == KERNEL_RUNNING;
}

static bool side_multiplied(struct cuda_engine *cuda)
{
    return product_take(&cuda->shared.side);
}

static bool multiply_sides(struct engine *engine, const struct side_product *products, int count)
{
    struct cuda_engine *cuda = (struct cuda_engine *)engine;
    if (!await(cuda, kernel_called_up))
        return false;
    gpu_sides_order(&cuda->shared, products, count);
    post_job(cuda, JOB_SIDE | count);
    if (!await(cuda, side_multiplied))
        return false;
    gpu_sides_take(&cuda->shared, products, count);
    return true;
}

/* The kernel has no way out of a job but its end, which keeps every block in step: a dropped job
 * runs through without waiting for rows. */
static bool finish(struct engine *engine)
{
    struct cuda_engine *cuda = (struct cuda_engine *)engine;
    if (cuda->posted) {
        uint32_t *dropped =
            &cuda->launcher.arguments.doorbells->slots[engine->job.slot].half.dropped;
        bool done = cuda->shared.product.taken == cuda->shared.product.pieces;
        if (!done)
            ring(cuda, dropped, true);
        if (await(cuda, job_finished) && !done)
            ring(cuda, dropped, false);
    }
    cuda->posted = false;
    return cuda->launcher.phase != KERNEL_FAILED;
}

/* A job that the kernel had is given to the next launch, from its first row. */
static void leave(struct cuda_engine *cuda, enum kernel_phase phase)
{
    if (!finish(&cuda->shared.engine))
        return;
    post_job(cuda, JOB_STOP);
    cuda->matrix_on_chip = 0;
    cuda->served = false;
    launcher_ask(&cuda->launcher, phase);
}

/* A bounded kernel leaves between two frames, when the next would take it past its time. If it is
 * still waiting for rows when its time is up, it leaves then, and stays away until there are some.
 * Any kernel pauses for a camera's old memory to be released. */
static void tend_running(struct cuda_engine *cuda, int rows, bool ready)
{
    const struct engine *engine = &cuda->shared.engine;
    int64_t bound_ns = engine->spec.max_kernel_ns;
    int64_t left_ns = bound_ns ? cuda->launcher.launched_ns + bound_ns - clock_now_ns() : INT64_MAX;
    if (engine->job.relaxed && !ready)
        leave(cuda, KERNEL_LEAVING);
    else if (!cuda->posted &&
             ((cuda->served && left_ns < cuda->period_ns) || pins_unwanted(&cuda->launcher.pins)))
        leave(cuda, KERNEL_PAUSING);
    else if (!ready && left_ns < 0)
        leave(cuda, rows > 0 ? KERNEL_PAUSING : KERNEL_LEAVING);
    else if (!cuda->posted)
        post_frame(cuda);
}

static enum engine_progress poll(struct engine *engine)
{
    struct cuda_engine *cuda = (struct cuda_engine *)engine;
    int rows = engine_announced(engine).rows;
    bool ready = rows >= engine_rows_needed(engine);
    bool waits_ahead = !engine->job.relaxed && (rows > 0 || !engine->spec.max_kernel_ns);
    enum kernel_phase phase = cuda->launcher.phase;
    if (phase == KERNEL_FAILED)
        return ENGINE_FAILED;
    if (phase == KERNEL_RUNNING)
        tend_running(cuda, rows, ready);
    else if (phase == KERNEL_OFF && (ready || waits_ahead))
        launcher_ask(&cuda->launcher, KERNEL_WANTED);
    if (!ready)
        return ENGINE_NEEDS_ROWS;
    return cuda->posted && gpu_engine_take(&cuda->shared) ? ENGINE_DONE : ENGINE_BUSY;
}

static void start(struct engine *engine)
{
    struct cuda_engine *cuda = (struct cuda_engine *)engine;
    int64_t now_ns = clock_now_ns();
    cuda->period_ns = now_ns - cuda->started_ns;
    cuda->started_ns = now_ns;
    poll(engine);
}

static const char *failure(struct engine *engine)
{
    struct cuda_engine *cuda = (struct cuda_engine *)engine;
    return gpu_failure_text(&cuda->shared.gpu, cuda->launcher.failure);
}

static void destroy(struct engine *engine)
{
    struct cuda_engine *cuda = (struct cuda_engine *)engine;
    launcher_stop(&cuda->launcher);
    if (cuda->launcher.phase == KERNEL_RUNNING || cuda->launcher.phase == KERNEL_FAILED)
        post_job(cuda, JOB_STOP);
    if (!gpu_engine_drain(&cuda->shared))
        return;
    cuda->launcher.pins.wanted = 0;
    pins_release(&cuda->launcher.pins);
    gpu_engine_destroy(&cuda->shared);
}

const struct engine_backend engine_cuda = {
    .name = "cuda",
    .size = sizeof(struct cuda_engine),
    .streams = true,
    .reads_resident = true,
    .create = create,
    .destroy = destroy,
    .load_sensor = gpu_engine_load_sensor,
    .load_matrix = load_matrix,
    .announce = announce,
    .borrow = borrow,
    .start = start,
    .poll = poll,
    .finish = finish,
    .failure = failure,
    .load_side = gpu_sides_load,
    .unload_side = gpu_sides_unload,
    .multiply_sides = multiply_sides,
};
