/* The CPU engine. Each poll does all the work that the rows announced so far allow. */
#include "base/os/memory.h"
#include "kernels/cpu/banks.h"
#include "kernels/cpu/workers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct cpu_engine {
    struct engine engine;
    struct workers workers;
    struct stored_sensor sensors[ENGINE_BANKS];
    struct tiled_matrix matrices[ENGINE_BANKS];
    int *boxes_within; /* for each count of rows, how many boxes they complete */
    int boxes_done;
    double fluxes[MAX_SENSORS]; /* of those */
    bool warm;                  /* for the boxes after those */
};

static struct cpu_engine *cpu_of(struct engine *engine)
{
    return (struct cpu_engine *)engine;
}

static bool allocate(struct cpu_engine *cpu)
{
    struct engine *engine = &cpu->engine;
    const struct engine_spec *spec = &engine->spec;
    for (int slot = 0; slot < ENGINE_SLOTS; slot++) {
        engine->pixels[slot] = memory_zeroed((size_t)spec->width * spec->height, PIXEL_MAX_BYTES);
        if (!engine->pixels[slot])
            return false;
    }
    for (int bank = 0; bank < ENGINE_BANKS; bank++)
        if (!stored_sensor_create(&cpu->sensors[bank], engine))
            return false;
    engine->product = memory_zeroed(tiles_needed(spec), TILE_ROWS * sizeof(float));
    engine->slopes = memory_zeroed(engine->stream_count, 2 * sizeof(float));
    cpu->workers.slopes = memory_zeroed(engine->stream_count, 2 * sizeof(float));
    cpu->workers.product = engine->product;
    cpu->boxes_within = memory_zeroed(engine_rows_needed(engine) + 1, sizeof(int));
    return engine->product && engine->slopes && cpu->workers.slopes && cpu->boxes_within;
}

static void count_boxes(struct cpu_engine *cpu)
{
    const struct engine *engine = &cpu->engine;
    for (int rows = 0, count = 0; rows <= engine_rows_needed(engine); rows++) {
        while (count < engine->stream_count && engine->stream[count].end_row <= rows)
            count++;
        cpu->boxes_within[rows] = count;
    }
}

static bool cpu_create(struct engine *engine, struct error *error)
{
    struct cpu_engine *cpu = cpu_of(engine);
    int count = engine->spec.worker_count;
    if (count < 0 || count > ENGINE_MAX_WORKERS)
        return error_input(error, "the cpu engine takes 0 to %d workers, not %d",
                           ENGINE_MAX_WORKERS, count);
    cpu->workers.routines = routines_choose(engine->spec.instructions, error);
    if (!cpu->workers.routines)
        return false;
    if (!allocate(cpu))
        return error_no_memory(error);
    count_boxes(cpu);
    snprintf(engine->info.device, sizeof engine->info.device, "CPU, %s, %d thread%s",
             cpu->workers.routines->title, 1 + count, count ? "s" : "");
    return workers_start(&cpu->workers, engine, error);
}

static void cpu_destroy(struct engine *engine)
{
    struct cpu_engine *cpu = cpu_of(engine);
    workers_stop(&cpu->workers);
    for (int slot = 0; slot < ENGINE_SLOTS; slot++)
        free(engine->pixels[slot]);
    for (int bank = 0; bank < ENGINE_BANKS; bank++) {
        stored_sensor_destroy(&cpu->sensors[bank]);
        tiled_matrix_unload(&cpu->matrices[bank]);
    }
    free(engine->product);
    free(engine->slopes);
    free(cpu->workers.slopes);
    free(cpu->boxes_within);
}

static bool cpu_load_sensor(struct engine *engine, int bank, const struct engine_sensor *sensor,
                            struct error *error)
{
    return stored_sensor_load(&cpu_of(engine)->sensors[bank], engine, sensor) ||
           error_no_memory(error);
}

static bool cpu_load_matrix(struct engine *engine, int bank, const float *matrix,
                            struct error *error)
{
    return tiled_matrix_load(&cpu_of(engine)->matrices[bank], engine, matrix, error);
}

static void cpu_unload_matrix(struct engine *engine, int bank)
{
    tiled_matrix_unload(&cpu_of(engine)->matrices[bank]);
}

static struct step next_step(struct cpu_engine *cpu)
{
    struct engine *engine = &cpu->engine;
    struct announcement ready = engine_announced(engine);
    return (struct step){
        .exposure = {engine->pixels[engine->job.slot], ready.format, engine->spec.width,
                     engine->stream, .sensor = &cpu->sensors[engine->job.sensor_bank]},
        .matrix = cpu->matrices[engine->job.matrix_bank],
        .boxes = {cpu->boxes_done,
                  cpu->boxes_within[LESSER(ready.rows, engine_rows_needed(engine))]},
    };
}

static void multiply_reference(struct cpu_engine *cpu)
{
    struct step step = next_step(cpu);
    step.exposure.pixels = NULL;
    step.boxes = (struct span){0, cpu->engine.stream_count};
    workers_run(&cpu->workers, &step, cpu->fluxes);
    pyramid_keep_reference_product(&cpu->engine);
}

static void cpu_start(struct engine *engine)
{
    struct cpu_engine *cpu = cpu_of(engine);
    if (pyramid_needs_reference_product(engine))
        multiply_reference(cpu);
    cpu->boxes_done = 0;
    memset(cpu->fluxes, 0, sizeof cpu->fluxes);
    cpu->warm = false;
}

static enum engine_progress cpu_poll(struct engine *engine)
{
    struct cpu_engine *cpu = cpu_of(engine);
    const _Atomic uint32_t *announced = &engine->announced[engine->job.slot];
    do {
        struct lull lull = {announced, atomic_load(announced)};
        struct step step = next_step(cpu);
        if (step.boxes.end > step.boxes.first) {
            workers_run(&cpu->workers, &step, cpu->fluxes);
            cpu->boxes_done = step.boxes.end;
            cpu->warm = false;
        }
        if (cpu->boxes_done == engine->stream_count) {
            for (int sensor = 0; sensor < MAX_SENSORS; sensor++)
                engine->fluxes[sensor] = (float)cpu->fluxes[sensor];
            return ENGINE_DONE;
        }
        cpu->warm = cpu->warm || workers_warm(&cpu->workers, &step, engine->spec.height, lull);
    } while (!cpu->warm);
    return ENGINE_NEEDS_ROWS;
}

/* The slopes go into the user's order only now, when the mirror no longer waits. */
static bool cpu_finish(struct engine *engine)
{
    struct cpu_engine *cpu = cpu_of(engine);
    const float *streamed = cpu->workers.slopes;
    for (int column = 0; column < 2 * cpu->boxes_done; column++)
        engine->slopes[engine->slope_indices[column]] = streamed[column];
    return true;
}

const struct engine_backend engine_cpu = {
    .name = "cpu",
    .size = sizeof(struct cpu_engine),
    .streams = true,
    .create = cpu_create,
    .destroy = cpu_destroy,
    .load_sensor = cpu_load_sensor,
    .load_matrix = cpu_load_matrix,
    .unload_matrix = cpu_unload_matrix,
    .start = cpu_start,
    .poll = cpu_poll,
    .finish = cpu_finish,
};
