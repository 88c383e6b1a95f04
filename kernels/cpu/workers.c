#include "kernels/cpu/workers.h"

#include "base/os/clock.h"
#include "base/os/denormals.h"
#include "base/os/memory.h"
#include "kernels/cpu/banks.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define BOXES_PER_LINE (CACHE_LINE / (2 * (int)sizeof(float)))

/* Up to so many boxes are measured sooner by the caller alone than shared out and exchanged. */
#define FEW_BOXES_SPINNING 64
#define FEW_BOXES_SLEEPING 1024

#define PATIENT_TURNS 100000

static void post(const struct workers *workers, struct tally *tally, uint32_t stage,
                 struct event *event)
{
    atomic_store_explicit(&tally->stage, stage, memory_order_release);
    if (workers->has_sleepers)
        event_signal(event);
}

static bool reached(struct tally *tally, uint32_t stage)
{
    /* Pairs with the release in post(). */
    return (int32_t)(atomic_load_explicit(&tally->stage, memory_order_acquire) - stage) >= 0;
}

/* The caller may have no core of its own, and be standing on that of the worker it waits for.
 * So when that takes milliseconds, it steps aside. It never gives up, since a late worker would
 * still read the banks: a worker that is kept from its core for good is left to the guardian. */
static void spin_until(const struct member *self, struct tally *tally, uint32_t stage)
{
    for (uint64_t turns = 0; !reached(tally, stage); turns++)
        if (self->number == 0 && turns > PATIENT_TURNS)
            clock_sleep_until(clock_now_ns() + 20 * NS_PER_US);
        else
            event_spin();
}

static void await(const struct member *self, struct tally *tally, uint32_t stage,
                  struct event *event)
{
    if (self->spins)
        spin_until(self, tally, stage);
    else
        for (uint32_t seen; seen = event_read(event), !reached(tally, stage);)
            event_wait(event, seen, clock_now_ns() + NS_PER_S);
}

static void await_others(const struct member *self, uint32_t stage)
{
    struct workers *workers = self->workers;
    for (int i = 0; i < workers->size; i++)
        await(self, &workers->members[i].done, stage, &workers->part_done);
}

static struct span share_of(struct span whole, int number, int size)
{
    int count = whole.end - whole.first;
    return (struct span){whole.first + count * number / size,
                         whole.first + count * (number + 1) / size};
}

static bool shares_boxes(const struct workers *workers, struct span boxes)
{
    return boxes.end - boxes.first >
           (workers->has_sleepers ? FEW_BOXES_SLEEPING : FEW_BOXES_SPINNING);
}

/* Each member writes whole cache lines of slopes, and then waits for those of the others. */
static void measure_together(struct member *self, uint32_t stage)
{
    struct workers *workers = self->workers;
    struct span all = workers->step.boxes;
    struct span lines = {all.first / BOXES_PER_LINE, DIVIDE_UP(all.end, BOXES_PER_LINE)};
    lines = share_of(lines, self->number, workers->size);
    struct span boxes = {GREATER(lines.first * BOXES_PER_LINE, all.first),
                         LESSER(lines.end * BOXES_PER_LINE, all.end)};
    methods_measure(&self->measurer, workers->step.exposure, boxes, self->done.fluxes);
    post(workers, &self->done, stage, &workers->part_done);
    await_others(self, stage);
}

/* A slope that is not finite spoils the product, as it would with stored zeros. */
static void multiply_zeros(struct span tiles, struct span columns, const float *slopes,
                           float *product)
{
    int spoilt = 0;
    for (int column = columns.first; column < columns.end; column++)
        spoilt |= !isfinite(slopes[column]);
    float sum = spoilt ? NAN : 0;
    for (int row = tiles.first * TILE_ROWS; row < tiles.end * TILE_ROWS; row++)
        product[row] = columns.first ? product[row] + sum : sum;
}

static struct span warm_part(const struct member *self, struct span columns)
{
    return (struct span){columns.first, LESSER(columns.first + self->warm_columns, columns.end)};
}

/* The warm columns of every tile go first, before the others push them out of the cache. */
static void multiply_share(const struct member *self, const struct step *step)
{
    const struct workers *workers = self->workers;
    struct span columns = {2 * step->boxes.first, 2 * step->boxes.end};
    if (!step->matrix.values) {
        multiply_zeros(self->tiles, columns, workers->slopes, workers->product);
        return;
    }
    struct span warm = warm_part(self, columns), cold = {warm.end, columns.end};
    workers->routines->multiply(&step->matrix, self->tiles, warm, workers->slopes,
                                workers->product);
    workers->routines->multiply(&step->matrix, self->tiles, cold, workers->slopes,
                                workers->product);
}

/* After a frame's last step come the first columns again. */
static bool warm_share(const struct member *self, const struct step *done, struct lull lull)
{
    int first = 2 * done->boxes.end, end = done->matrix.columns;
    struct span columns = warm_part(self, (struct span){first < end ? first : 0, end});
    return warm_matrix(&done->matrix, self->tiles, columns, lull);
}

bool workers_warm(const struct workers *workers, const struct step *step, int frame_height,
                  struct lull lull)
{
    const struct exposure *exposure = &step->exposure;
    struct span pixels = {exposure->stream[step->boxes.end].box.y * exposure->width,
                          frame_height * exposure->width};
    return warm_share(&workers->members[0], step, lull) &&
           warm_sensor(exposure->sensor, workers->cache_bytes, pixels, lull);
}

static void work(void *argument)
{
    struct member *self = argument;
    struct workers *workers = self->workers;
    self->spins = self->thread.report.spins;
    denormals_flush();
    for (uint32_t stage = atomic_load(&self->done.stage) + 2;; stage += 2) {
        await(self, &workers->ordered, stage, &workers->order_given);
        if (atomic_load(&workers->stopping))
            return;
        struct step step = workers->step;
        if (shares_boxes(workers, step.boxes))
            measure_together(self, stage - 1);
        multiply_share(self, &step);
        post(workers, &self->done, stage, &workers->part_done);
        if (self->spins)
            warm_share(self, &step, (struct lull){&workers->ordered.stage, stage});
    }
}

static uint32_t give_order(struct workers *workers)
{
    uint32_t stage = atomic_load_explicit(&workers->ordered.stage, memory_order_relaxed) + 2;
    post(workers, &workers->ordered, stage, &workers->order_given);
    return stage;
}

void workers_run(struct workers *workers, const struct step *step, double fluxes[MAX_SENSORS])
{
    struct member *self = &workers->members[0];
    uint64_t mode = denormals_flush();
    bool together = shares_boxes(workers, step->boxes);
    if (!together)
        methods_measure(&self->measurer, step->exposure, step->boxes, self->done.fluxes);
    workers->step = *step;
    uint32_t stage = give_order(workers);
    if (together)
        measure_together(self, stage - 1);
    multiply_share(self, step);
    post(workers, &self->done, stage, &workers->part_done);
    await_others(self, stage);
    for (int i = 0; i < (together ? workers->size : 1); i++)
        for (int sensor = 0; sensor < MAX_SENSORS; sensor++)
            fluxes[sensor] += workers->members[i].done.fluxes[sensor];
    denormals_restore(mode);
}

static bool enlist(struct workers *workers, int number, const struct engine *engine)
{
    const struct engine_spec *spec = &engine->spec;
    float *scratch = memory_zeroed(methods_scratch_floats(engine), sizeof(float));
    struct span tiles = share_of((struct span){0, tiles_needed(spec)}, number, workers->size);
    workers->members[number] = (struct member){
        .done.stage = spec->first_ticket,
        .workers = workers,
        .number = number,
        .tiles = tiles,
        .warm_columns = warm_column_count(workers->cache_bytes, tiles, spec->precision),
        .measurer = {engine, workers->routines, scratch, workers->slopes},
    };
    return scratch;
}

bool workers_start(struct workers *workers, struct engine *engine, struct error *error)
{
    const struct engine_spec *spec = &engine->spec;
    struct engine_info *info = &engine->info;
    workers->size = 1 + spec->worker_count;
    workers->cache_bytes = warm_cache_bytes();
    workers->ordered.stage = spec->first_ticket;
    for (int i = 0; i < workers->size; i++)
        if (!enlist(workers, i, engine))
            return error_no_memory(error);
    for (int i = 1; i < workers->size; i++) {
        struct member *worker = &workers->members[i];
        char name[32];
        snprintf(name, sizeof name, "worker%d", i);
        if (!thread_start(&worker->thread, name, spec->workers[i - 1], work, worker, error))
            return false;
        info->workers[info->worker_count++] = worker->thread.report;
        workers->has_sleepers |= !worker->thread.report.spins;
    }
    /* A worker without a core of its own may need the caller's. */
    workers->members[0].spins = !workers->has_sleepers;
    return true;
}

void workers_stop(struct workers *workers)
{
    atomic_store(&workers->stopping, true);
    give_order(workers);
    for (int i = 1; i < workers->size; i++)
        thread_join(&workers->members[i].thread);
    for (int i = 0; i < workers->size; i++)
        free(workers->members[i].measurer.scratch);
}
