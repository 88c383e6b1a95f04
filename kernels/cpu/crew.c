#include "kernels/cpu/crew.h"

#include "base/clock.h"
#include "kernels/cpu/banks.h"

#include <stdio.h>

#define BOXES_PER_LINE (CACHE_LINE / (2 * (int)sizeof(float)))

/* Up to so many boxes are measured sooner by the caller alone than shared out and exchanged. */
#define FEW_BOXES_SPINNING 64
#define FEW_BOXES_SLEEPING 1024

static void post(const struct crew *crew, struct tally *tally, uint32_t steps, struct event *event)
{
    atomic_store_explicit(&tally->steps, steps, memory_order_release);
    if (crew->has_sleepers)
        event_signal(event);
}

static bool reached(struct tally *tally, uint32_t steps)
{
    /* Pairs with the release in post(). */
    return atomic_load_explicit(&tally->steps, memory_order_acquire) == steps;
}

static void await(const struct member *self, struct tally *tally, uint32_t steps,
                  struct event *event)
{
    if (self->spins)
        while (!reached(tally, steps))
            event_spin();
    else
        for (uint32_t seen; seen = event_read(event), !reached(tally, steps);)
            event_wait(event, seen, clock_now_ns() + NS_PER_S);
}

static struct span share_of(struct span whole, int number, int size)
{
    int count = whole.end - whole.first;
    return (struct span){whole.first + count * number / size,
                         whole.first + count * (number + 1) / size};
}

static bool shares_boxes(const struct crew *crew, struct span boxes)
{
    return boxes.end - boxes.first > (crew->has_sleepers ? FEW_BOXES_SLEEPING : FEW_BOXES_SPINNING);
}

/* Each member writes whole cache lines of slopes, and then waits for those of the others. */
static void measure_together(struct member *self, uint32_t steps)
{
    struct crew *crew = self->crew;
    struct span all = crew->step.boxes;
    struct span lines = {all.first / BOXES_PER_LINE, DIVIDE_UP(all.end, BOXES_PER_LINE)};
    lines = share_of(lines, self->number, crew->size);
    struct span boxes = {GREATER(lines.first * BOXES_PER_LINE, all.first),
                         LESSER(lines.end * BOXES_PER_LINE, all.end)};
    crew->routines->measure(&crew->step.exposure, boxes, crew->slopes);
    post(crew, &self->measured, steps, &crew->part_done);
    for (int i = 0; i < crew->size; i++)
        await(self, &crew->members[i].measured, steps, &crew->part_done);
}

/* A slope that is not finite spoils the product, as it would with stored zeros. */
static void multiply_zeros(struct span tiles, struct span columns, const float *slopes,
                           float *product)
{
    float sum = 0;
    for (int column = columns.first; column < columns.end; column++)
        sum += 0 * slopes[column];
    for (int row = tiles.first * TILE_ROWS; row < tiles.end * TILE_ROWS; row++)
        product[row] = columns.first ? product[row] + sum : sum;
}

static void multiply_share(const struct member *self, const struct step *step)
{
    const struct crew *crew = self->crew;
    struct span columns = {2 * step->boxes.first, 2 * step->boxes.end};
    if (step->matrix.values)
        crew->routines->multiply(&step->matrix, self->tiles, columns, crew->slopes, crew->product);
    else
        multiply_zeros(self->tiles, columns, crew->slopes, crew->product);
}

static void work(void *argument)
{
    struct member *self = argument;
    struct crew *crew = self->crew;
    self->spins = self->thread.report.spins;
    denormals_flush();
    for (uint32_t steps = atomic_load(&self->multiplied.steps) + 1;; steps++) {
        await(self, &crew->ordered, steps, &crew->order_given);
        if (atomic_load(&crew->stopping))
            return;
        if (shares_boxes(crew, crew->step.boxes))
            measure_together(self, steps);
        multiply_share(self, &crew->step);
        post(crew, &self->multiplied, steps, &crew->part_done);
    }
}

static uint32_t give_order(struct crew *crew)
{
    uint32_t steps = atomic_load_explicit(&crew->ordered.steps, memory_order_relaxed) + 1;
    post(crew, &crew->ordered, steps, &crew->order_given);
    return steps;
}

void crew_run(struct crew *crew, const struct step *step)
{
    struct member *self = &crew->members[0];
    uint64_t mode = denormals_flush();
    bool together = shares_boxes(crew, step->boxes);
    if (!together)
        crew->routines->measure(&step->exposure, step->boxes, crew->slopes);
    crew->step = *step;
    uint32_t steps = give_order(crew);
    if (together)
        measure_together(self, steps);
    multiply_share(self, step);
    for (int i = 1; i < crew->size; i++)
        await(self, &crew->members[i].multiplied, steps, &crew->part_done);
    denormals_restore(mode);
}

bool crew_start(struct crew *crew, const struct engine_spec *spec, struct engine_info *info,
                struct error *error)
{
    crew->size = 1 + spec->worker_count;
    crew->ordered.steps = spec->first_ticket;
    for (int i = 0; i < crew->size; i++)
        crew->members[i] = (struct member){
            .measured.steps = spec->first_ticket,
            .multiplied.steps = spec->first_ticket,
            .crew = crew,
            .number = i,
            .tiles = share_of((struct span){0, tiles_needed(spec)}, i, crew->size),
        };
    for (int i = 1; i < crew->size; i++) {
        struct member *worker = &crew->members[i];
        char name[32];
        snprintf(name, sizeof name, "worker%d", i);
        if (!thread_start(&worker->thread, name, spec->workers[i - 1], work, worker, error))
            return false;
        info->workers[info->worker_count++] = worker->thread.report;
        crew->has_sleepers |= !worker->thread.report.spins;
    }
    /* A worker without a core of its own may need the caller's. */
    crew->members[0].spins = !crew->has_sleepers;
    return true;
}

void crew_stop(struct crew *crew)
{
    atomic_store(&crew->stopping, true);
    give_order(crew);
    for (int i = 1; i < crew->size; i++)
        thread_join(&crew->members[i].thread);
}
