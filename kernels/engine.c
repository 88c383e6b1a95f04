#include "base/core/log.h"
#include "base/os/memory.h"
#include "kernels/backend.h"
#include "kernels/choice.h"

#include <stdlib.h>

/* The GPU's solver costs seconds at the start and 2 GB. Below this, LAPACK is done as soon. */
#define SOLVER_FROM_ACTUATORS 2048

int engine_slope_count(const struct engine_spec *spec)
{
    int count = 0;
    for (int i = 0; i < engine_sensor_count(spec); i++)
        count += sensor_slope_count(engine_sensor_layout(spec, i));
    return count;
}

static bool prepare(struct engine *engine, const struct box *boxes, struct error *error)
{
    struct engine_spec *spec = &engine->spec;
    spec->sensors[0] = engine_sensor_layout(spec, 0);
    spec->sensor_count = engine_sensor_count(spec);
    for (int i = 0; i < spec->sensor_count; i++) {
        engine->any_pyramid |= engine_method(engine, i)->pyramid;
        engine->any_pattern |= engine_method(engine, i)->needs_image;
        engine->any_correlation |= engine_method(engine, i)->correlates;
    }
    engine->pyramid.in_use = engine->backend->streams && spec->sensor_count == 1 &&
                             spec->box_count > 0 && engine->any_pyramid;
    return stream_order(engine, boxes, error) &&
           (!engine->pyramid.in_use || pyramid_allocate(engine, error));
}

/* Loading a kernel at its first use would wait for the persistent one to end. */
void engine_expect_solver(void)
{
    setenv("CUDA_MODULE_LOADING", "EAGER", 1);
}

bool engine_wants_solver(const struct engine_spec *spec)
{
    return spec->solver == ENGINE_SOLVER_CUDA ||
           (spec->solver == ENGINE_SOLVER_AUTO && spec->actuators >= SOLVER_FROM_ACTUATORS);
}

static bool start_solver(const struct engine_spec *spec, const struct choice *choice,
                         struct error *error)
{
    bool named = spec->solver == ENGINE_SOLVER_CUDA;
    if (choice->kind == CHOICE_CPU)
        return !named || error_input(error, "compute.solver is cuda, but the engine is %.300s",
                                     choice->info.choice);
    if (engine_start_solver(choice->device, error))
        return true;
    if (!named)
        log_warning("solving on the CPU, since %s", error->text);
    return !named;
}

struct engine *engine_create(const struct engine_spec *spec, struct error *error)
{
    if (engine_wants_solver(spec))
        engine_expect_solver();
    struct gpu_list found = {0};
    if (choice_needs_gpu_list(spec->name))
        found.count = engine_list_gpus(found.gpus, COUNT_OF(found.gpus), &found.why_none);
    struct choice choice;
    if (!choice_make(&choice, spec, &found, error) ||
        (engine_wants_solver(spec) && !start_solver(spec, &choice, error)))
        return NULL;

    const struct engine_backend *backend = &engine_cpu;
#if AORTC_CUDA
    if (choice.kind != CHOICE_CPU)
        backend = choice.kind == CHOICE_CUDA ? &engine_cuda : &engine_cuda_launch;
#endif
    struct engine *engine = memory_zeroed(1, backend->size);
    if (!engine) {
        error_no_memory(error);
        return NULL;
    }
    engine->backend = backend;
    engine->spec = *spec;
    engine->spec.boxes = NULL;
    engine->spec.device = choice.device;
    engine->info = choice.info;
    engine->info.name = backend->name;
    if (prepare(engine, spec->boxes, error) && backend->create(engine, error))
        return engine;
    engine_destroy(engine);
    return NULL;
}

void engine_destroy(struct engine *engine)
{
    if (!engine)
        return;
    if (engine->started)
        engine_finish(engine);
    for (int side = 0; side < ENGINE_MAX_SIDES; side++)
        engine_unload_side(engine, side);
    engine->backend->destroy(engine);
    pyramid_free(engine);
    stream_free(engine);
    free(engine);
}

const struct engine_info *engine_info(const struct engine *engine)
{
    return &engine->info;
}

bool engine_load_sensor(struct engine *engine, int bank, const struct engine_sensor *sensor,
                        struct error *error)
{
    const struct engine_spec *spec = &engine->spec;
    engine->plain[bank] = spec->sensor_count == 1 && spec->sensors[0].method == SENSOR_CENTROID &&
                          sensor_is_plain(sensor->levels, sensor->weights);
    engine->sensor_loads[bank]++;
    if (engine->pyramid.in_use)
        pyramid_load(engine, bank, sensor);
    return engine->backend->load_sensor(engine, bank, sensor, error);
}

bool engine_load_matrix(struct engine *engine, int bank, const float *matrix, struct error *error)
{
    engine->matrix_loads[bank]++;
    return engine->backend->load_matrix(engine, bank, matrix, error);
}

bool engine_reads_resident(const struct engine *engine)
{
    return engine->backend->reads_resident && engine->spec.precision == ENGINE_FP32 &&
           sides_on_gpu(engine);
}

void engine_unload_matrix(struct engine *engine, int bank)
{
    if (engine->backend->unload_matrix)
        engine->backend->unload_matrix(engine, bank);
}

void *engine_pixels(struct engine *engine, int slot)
{
    return engine->pixels[slot];
}

void engine_announce(struct engine *engine, int slot, enum pixel_format format, int rows)
{
    uint32_t word = (uint32_t)format << ANNOUNCED_FORMAT_SHIFT | (uint32_t)rows;
    if (rows == 0)
        engine->borrowed[slot] = false;
    if (engine->backend->announce)
        engine->backend->announce(engine, slot, word);
    atomic_store_explicit(&engine->announced[slot], word, memory_order_release);
}

bool engine_borrow(struct engine *engine, int slot, const struct engine_loan *loans, int count,
                   enum pixel_format format)
{
    return engine->borrowed[slot] = engine->backend->borrow &&
                                    engine->backend->borrow(engine, slot, loans, count, format);
}

void engine_return(struct engine *engine, int slot)
{
    engine->borrowed[slot] = false;
    engine->backend->announce(engine, slot, engine->announced[slot]);
}

void engine_start(struct engine *engine, struct engine_job job)
{
    engine->job = job;
    engine->started = true;
    engine->pyramid.divided = false;
    engine->backend->start(engine);
}

enum engine_progress engine_poll(struct engine *engine)
{
    enum engine_progress progress = engine->backend->poll(engine);
    if (progress == ENGINE_DONE && engine->pyramid.in_use && !engine->pyramid.divided)
        pyramid_divide_product(engine);
    return progress;
}

bool engine_finish(struct engine *engine)
{
    bool divides = engine->started && engine->pyramid.divided;
    engine->started = false;
    if (!engine->backend->finish(engine))
        return false;
    if (divides)
        pyramid_divide_slopes(engine);
    return true;
}

const float *engine_product(const struct engine *engine)
{
    return engine->product;
}

const float *engine_slopes(const struct engine *engine)
{
    return engine->slopes;
}

float engine_flux(const struct engine *engine, int sensor)
{
    return engine->fluxes[sensor];
}

const char *engine_failure(struct engine *engine)
{
    return engine->backend->failure ? engine->backend->failure(engine) : "it stopped answering";
}

#if !AORTC_CUDA
int engine_list_gpus(struct gpu_info *gpus, int room, struct error *why_none)
{
    (void)gpus;
    (void)room;
    error_runtime(why_none, "this aortc was built without CUDA");
    return 0;
}

bool engine_start_solver(int device, struct error *error)
{
    (void)device;
    return engine_list_gpus(NULL, 0, error) > 0;
}

bool engine_time_echoes(int device, const struct engine_echoes *echoes, struct error *error)
{
    (void)device;
    (void)echoes;
    return engine_list_gpus(NULL, 0, error) > 0;
}

bool engine_measure_bandwidth(int device, double *gb_per_s, struct error *error)
{
    (void)device;
    *gb_per_s = NAN;
    return engine_list_gpus(NULL, 0, error) > 0;
}

bool engine_run_neighbour(int device, int64_t busy_ns, engine_neighbour_turn *turn, void *argument,
                          struct error *error)
{
    (void)device;
    (void)busy_ns;
    (void)turn;
    (void)argument;
    return engine_list_gpus(NULL, 0, error) > 0;
}
#endif
