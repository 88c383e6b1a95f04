#include "rtc/loop/retained_state.h"

#include <stdlib.h>
#include <string.h>

static size_t slot_bytes(const struct output *output)
{
    struct ring_geometry size = output->geometry;
    return (size_t)size.width * size.height * pixel_bytes(PIXEL_F32);
}

bool retained_state_reserve(struct retained_state *retained, const struct output *output,
                            struct error *error)
{
    if (!retained->frame.pixels)
        retained->frame.pixels = malloc(slot_bytes(output));
    return retained->frame.pixels || error_no_memory(error);
}

void retained_state_free(struct retained_state *retained)
{
    guard_destroy(retained->guard);
    free(retained->frame.pixels);
}

void retained_state_take(struct retained_state *retained, const struct ingest *ingest,
                         const struct output *output, const struct generations *generations)
{
    void *pixels = retained->frame.pixels;
    const struct state_machine *machine = &output->machine;
    *retained = (struct retained_state){.guard = machine->guard,
                                        .state = machine->state,
                                        .parking = machine->parking,
                                        .fault = machine->fault,
                                        .source = machine->source,
                                        .generation = generations->number,
                                        .last_frame = machine->last_frame,
                                        .trips = machine->trips,
                                        .divergence_checks = machine->divergence.checks,
                                        .frames = retained->frames + ring_count(output->records),
                                        .lost = ingest->lost,
                                        .skipped = ingest->skipped,
                                        .pixels_saturated = output->pixels_saturated,
                                        .commands = machine->commands,
                                        .clipped = machine->clipped,
                                        .refused = machine->refused,
                                        .frame = ingest->frame,
                                        .rows = ingest->rows,
                                        .spoilt = ingest->spoilt};
    retained->frame.pixels = memcpy(pixels, ingest->frame.pixels, slot_bytes(output));
}

void retained_state_give(const struct retained_state *retained, struct ingest *ingest,
                         struct output *output, struct generations *generations)
{
    struct state_machine *machine = &output->machine;
    /* The first generation lies where an odd number finds it. */
    generations->number = generations->pair[1].number = (retained->generation + 1) | 1;
    machine->state = retained->state;
    machine->parking = retained->parking;
    machine->fault = retained->fault;
    machine->source = retained->source;
    machine->last_frame = retained->last_frame;
    machine->trips = retained->trips;
    machine->divergence.checks = retained->divergence_checks;
    machine->commands = retained->commands;
    machine->clipped = retained->clipped;
    machine->refused = retained->refused;
    output->pixels_saturated = retained->pixels_saturated;
    ingest->lost = retained->lost;
    ingest->skipped = retained->skipped;
    ingest->frame = retained->frame;
    ingest->rows = retained->rows;
    ingest->spoilt = retained->spoilt;
    memcpy(engine_pixels(ingest->engine, pool_free_slot(ingest->pool)), retained->frame.pixels,
           slot_bytes(output));
    if (!guard_driven(machine->guard))
        guard_restart(machine->guard, machine->generation->park);
}
