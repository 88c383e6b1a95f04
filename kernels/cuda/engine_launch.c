/* The conventional design: once a frame is there, one CUDA graph copies it in, makes slopes, calls
 * cuBLAS and copies the product out. Between frames the GPU is free, as a display needs. */
#include "base/core/log.h"
#include "kernels/cuda/blas.h"
#include "kernels/cuda/gpu_engine.h"
#include "kernels/cuda/graph_kernels.h"

/* Everything that a graph has built in. */
#define GRAPHS (ENGINE_SLOTS * ENGINE_BANKS * ENGINE_BANKS * PIXEL_FORMATS)

#define SIDE_BLOCKS 128

struct launch_engine {
    struct gpu_engine shared;
    struct blas *blas;
    struct slopes_arguments sensors[MAX_SENSORS];
    void *pixels; /* on the GPU, like the next */
    float *slopes, *matrices[ENGINE_BANKS], *product;
    cudaEvent_t fork, join; /* for capturing */
    cudaGraphExec_t graphs[GRAPHS];

    /* The output thread's. */
    bool launched;
    _Atomic cudaError_t status; /* of the call that failed */
};

static int graph_number(struct engine_job job, enum pixel_format format)
{
    int banks = job.sensor_bank * ENGINE_BANKS + job.matrix_bank;
    return (banks * ENGINE_SLOTS + job.slot) * PIXEL_FORMATS + (int)format - 1;
}

/* Returns the most blocks that one of their kernels has. */
static int list_sensors(struct launch_engine *launch, struct graph_box *boxes,
                        const struct graph_box *on_gpu)
{
    const struct engine *engine = &launch->shared.engine;
    int blocks = 1;
    for (int sensor = 0; sensor < engine->spec.sensor_count; sensor++) {
        struct slopes_arguments *to = &launch->sensors[sensor];
        *to = (struct slopes_arguments){.pixels = launch->pixels,
                                        .width = engine->spec.width,
                                        .number = sensor,
                                        .sensor_count = engine->spec.sensor_count,
                                        .method =
                                            device_method_of(engine->spec.sensors[sensor].method),
                                        .boxes = on_gpu,
                                        .lanes = 1,
                                        .pupil_pixels = launch->shared.pupil_pixels,
                                        .kept = (float2 *)launch->shared.kept,
                                        .slopes = launch->slopes};
        for (int i = 0; i < engine->stream_count; i++) {
            const int *slopes = &engine->slope_indices[2L * i];
            if (engine->stream[i].sensor == sensor)
                boxes[to->box_count++] =
                    (struct graph_box){engine->stream[i].box, i, {slopes[0], slopes[1]}};
        }
        for (int i = 0; i < to->box_count; i++) {
            to->widest = GREATER(to->widest, boxes[i].box.width);
            to->tallest = GREATER(to->tallest, boxes[i].box.height);
        }
        while (to->lanes < 32 && (to->lanes < to->widest || to->method.correlates))
            to->lanes *= 2;
        boxes += to->box_count;
        on_gpu += to->box_count;
        blocks = GREATER(blocks, slopes_block_count(to));
    }
    return blocks;
}

static bool prepare_sensors(struct launch_engine *launch, struct error *error)
{
    const struct engine *engine = &launch->shared.engine;
    struct gpu *gpu = &launch->shared.gpu;
    struct graph_box *boxes = launch->shared.matrix_staging, *on_gpu;
    size_t bytes = engine->stream_count * sizeof *boxes;
    if (!gpu_allocate(gpu, &launch->pixels, engine_pixel_count(engine) * PIXEL_MAX_BYTES, error) ||
        !gpu_allocate(gpu, &launch->slopes, engine->stream_count * sizeof(float[2]), error) ||
        !gpu_allocate(gpu, &on_gpu, bytes, error))
        return false;
    product_inbox_shape(&launch->shared.flux, 1,
                        list_sensors(launch, boxes, on_gpu) * engine->spec.sensor_count);
    return gpu_upload(gpu, on_gpu, boxes, bytes, error);
}

static size_t matrix_bytes(const struct engine *engine)
{
    return 2 * sizeof(float) * engine->stream_count * engine->spec.actuators;
}

static bool allocate_buffers(struct launch_engine *launch, struct error *error)
{
    struct engine *engine = &launch->shared.engine;
    struct gpu *gpu = &launch->shared.gpu;
    product_inbox_shape(&launch->shared.product, 1, GREATER(engine->spec.actuators, 1));
    bool made = gpu_engine_create_inboxes(&launch->shared, error) &&
                gpu_sides_create(&launch->shared, SIDE_BLOCKS, error) &&
                gpu_allocate(gpu, &launch->product, gpu_engine_inbox_bytes(&launch->shared), error);
    for (int bank = 0; made && bank < ENGINE_BANKS; bank++)
        made = gpu_allocate(gpu, &launch->matrices[bank], matrix_bytes(engine), error);
    return made;
}

/* Rows after the last box are not copied: they may not have arrived.
 *
 * The copy has a branch of its own, beside an empty kernel. In a plain chain, a copy of 100 kB or
 * so is often followed by 10 us in which nothing runs. */
static bool enqueue_copy(struct launch_engine *launch, int slot, enum pixel_format format,
                         struct error *error)
{
    const struct engine *engine = &launch->shared.engine;
    cudaStream_t stream = launch->shared.gpu.work, branch = launch->shared.gpu.upload;
    int rows = engine->scrambled ? engine->spec.height : engine_rows_needed(engine);
    size_t bytes = (size_t)rows * engine->spec.width * pixel_bytes(format);
    return GPU_CHECK(cudaEventRecord(launch->fork, stream), error) &&
           GPU_CHECK(cudaStreamWaitEvent(branch, launch->fork, 0), error) &&
           GPU_CHECK(cudaMemcpyAsync(launch->pixels, engine->pixels[slot], bytes,
                                     cudaMemcpyHostToDevice, branch),
                     error) &&
           GPU_CHECK(cudaEventRecord(launch->join, branch), error) &&
           GPU_CHECK(idle_launch(stream), error) &&
           GPU_CHECK(cudaStreamWaitEvent(stream, launch->join, 0), error);
}

static bool enqueue_frame(struct launch_engine *launch, struct engine_job job,
                          enum pixel_format format, struct error *error)
{
    struct engine *engine = &launch->shared.engine;
    const struct engine_spec *spec = &engine->spec;
    cudaStream_t stream = launch->shared.gpu.work;
    if (engine->stream_count > 0 && !enqueue_copy(launch, job.slot, format, error))
        return false;
    for (int sensor = 0; sensor < spec->sensor_count; sensor++) {
        struct slopes_arguments arguments = launch->sensors[sensor];
        arguments.format = format;
        arguments.fluxes = launch->product + launch->shared.product.piece_words;
        arguments.sensor = launch->shared.sensors[job.sensor_bank];
        if (arguments.box_count > 0 && !GPU_CHECK(slopes_launch(&arguments, stream), error))
            return false;
    }
    if (matrix_bytes(engine) > 0 &&
        !blas_multiply(launch->blas, launch->matrices[job.matrix_bank], spec->actuators,
                       2 * engine->stream_count, launch->slopes, launch->product, error))
        return false;
    return GPU_CHECK(copy_back_launch(launch->shared.product.words, launch->product,
                                      gpu_engine_inbox_bytes(&launch->shared), stream),
                     error);
}

/* Each graph is run once now, since a first launch is slow. */
static bool capture_graph(struct launch_engine *launch, struct engine_job job,
                          enum pixel_format format, struct error *error)
{
    cudaStream_t stream = launch->shared.gpu.work;
    cudaGraphExec_t *runnable = &launch->graphs[graph_number(job, format)];
    cudaGraph_t graph = NULL;
    struct error later;
    if (!GPU_CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed), error))
        return false;
    bool made = enqueue_frame(launch, job, format, error);
    made = GPU_CHECK(cudaStreamEndCapture(stream, &graph), made ? error : &later) && made &&
           GPU_CHECK(cudaGraphInstantiateWithFlags(runnable, graph, 0), error) &&
           GPU_CHECK(cudaGraphLaunch(*runnable, stream), error) &&
           GPU_CHECK(cudaStreamSynchronize(stream), error);
    return (!graph || GPU_CHECK(cudaGraphDestroy(graph), made ? error : &later)) && made;
}

static bool capture_graphs(struct launch_engine *launch, struct error *error)
{
    bool made = GPU_CHECK(cudaEventCreateWithFlags(&launch->fork, cudaEventDisableTiming), error) &&
                GPU_CHECK(cudaEventCreateWithFlags(&launch->join, cudaEventDisableTiming), error);
    for (int banks = 0; banks < ENGINE_BANKS * ENGINE_BANKS; banks++)
        for (int slot = 0; slot < ENGINE_SLOTS; slot++)
            for (int format = 1; made && format <= PIXEL_FORMATS; format++)
                made = capture_graph(
                    launch,
                    (struct engine_job){slot, banks / ENGINE_BANKS, banks % ENGINE_BANKS, false},
                    format, error);
    return made;
}

static bool create(struct engine *engine, struct error *error)
{
    struct launch_engine *launch = (struct launch_engine *)engine;
    if (engine->spec.precision != ENGINE_FP32)
        return error_input(error, "the cuda-launch engine has no half precision; set "
                                  "compute.precision = fp32, or use the cuda or cpu engine");
    if (!gpu_engine_create(&launch->shared, error) || !prepare_sensors(launch, error) ||
        !allocate_buffers(launch, error))
        return false;
    launch->blas = blas_open(&launch->shared.gpu, error);
    engine->info.device_bytes = launch->shared.gpu.device_bytes;
    return launch->blas && capture_graphs(launch, error) &&
           (!sides_on_gpu(engine) || /* an empty order loads its kernels now */
            (GPU_CHECK(side_launch(&launch->shared.sides, 1, launch->shared.gpu.work), error) &&
             GPU_CHECK(cudaStreamSynchronize(launch->shared.gpu.work), error)));
}

static bool load_matrix(struct engine *engine, int bank, const float *matrix, struct error *error)
{
    struct launch_engine *launch = (struct launch_engine *)engine;
    return gpu_upload_staged(&launch->shared.gpu, launch->matrices[bank], matrix,
                             matrix_bytes(engine), launch->shared.matrix_staging, error);
}

static bool succeeded(struct launch_engine *launch, cudaError_t status)
{
    if (status != cudaSuccess)
        launch->status = status;
    return status == cudaSuccess;
}

static void start(struct engine *engine)
{
    struct launch_engine *launch = (struct launch_engine *)engine;
    launch->launched = false;
    gpu_engine_expect(&launch->shared);
    succeeded(launch, cudaSetDevice(launch->shared.gpu.device));
}

static enum engine_progress poll(struct engine *engine)
{
    struct launch_engine *launch = (struct launch_engine *)engine;
    cudaStream_t stream = launch->shared.gpu.work;
    if (launch->status != cudaSuccess)
        return ENGINE_FAILED;
    if (!launch->launched) {
        struct announcement ready = engine_announced(engine);
        if (ready.rows < engine_rows_needed(engine))
            return ENGINE_NEEDS_ROWS;
        launch->launched = true;
        if (!succeeded(
                launch,
                cudaGraphLaunch(launch->graphs[graph_number(engine->job, ready.format)], stream)))
            return ENGINE_FAILED;
    }
    /* Microseconds sooner than asking the stream, which finish() does, for its errors. */
    return gpu_engine_take(&launch->shared) ? ENGINE_DONE : ENGINE_BUSY;
}

/* Slopes are only telemetry, so they are fetched now and not by the graph. */
static bool finish(struct engine *engine)
{
    struct launch_engine *launch = (struct launch_engine *)engine;
    struct gpu *gpu = &launch->shared.gpu;
    if (launch->status != cudaSuccess || !launch->launched)
        return launch->status == cudaSuccess;
    return succeeded(launch, cudaMemcpyAsync(engine->slopes, launch->slopes,
                                             2 * sizeof(float) * engine->stream_count,
                                             cudaMemcpyDeviceToHost, gpu->work)) &&
           succeeded(launch, gpu_await(gpu, engine->spec.timeout_ns, &engine->spec));
}

static bool multiply_sides(struct engine *engine, const struct side_product *products, int count)
{
    struct launch_engine *launch = (struct launch_engine *)engine;
    struct gpu *gpu = &launch->shared.gpu;
    gpu_sides_order(&launch->shared, products, count);
    if (launch->status != cudaSuccess || !succeeded(launch, cudaSetDevice(gpu->device)) ||
        !succeeded(launch, side_launch(&launch->shared.sides, count, gpu->work)) ||
        !succeeded(launch, gpu_await(gpu, engine->spec.timeout_ns, &engine->spec)))
        return false;
    product_take(&launch->shared.side);
    gpu_sides_take(&launch->shared, products, count);
    return true;
}

static const char *failure(struct engine *engine)
{
    struct launch_engine *launch = (struct launch_engine *)engine;
    return gpu_failure_text(&launch->shared.gpu, launch->status);
}

static void destroy(struct engine *engine)
{
    struct launch_engine *launch = (struct launch_engine *)engine;
    if (!gpu_engine_drain(&launch->shared))
        return;
    struct error error;
    bool released = (!launch->fork || GPU_CHECK(cudaEventDestroy(launch->fork), &error)) &&
                    (!launch->join || GPU_CHECK(cudaEventDestroy(launch->join), &error));
    for (int i = 0; released && i < GRAPHS; i++)
        released = !launch->graphs[i] || GPU_CHECK(cudaGraphExecDestroy(launch->graphs[i]), &error);
    if (!released)
        log_warning("%s", error.text);
    blas_close(launch->blas);
    gpu_engine_destroy(&launch->shared);
}

const struct engine_backend engine_cuda_launch = {
    .name = "cuda-launch",
    .size = sizeof(struct launch_engine),
    .create = create,
    .destroy = destroy,
    .load_sensor = gpu_engine_load_sensor,
    .load_matrix = load_matrix,
    .start = start,
    .poll = poll,
    .finish = finish,
    .failure = failure,
    .load_side = gpu_sides_load,
    .unload_side = gpu_sides_unload,
    .multiply_sides = multiply_sides,
};
