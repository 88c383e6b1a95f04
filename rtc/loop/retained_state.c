#include "rtc/loop/retained_state.h"

#include <stdlib.h>
#include <string.h>

static size_t slot_bytes(const struct output *output)
{
    struct ring_geometry size = output->geometry;
    return (size_t)size.width * size.height * pixel_bytes(PIXEL_F32);
}

bool carryover_reserve(struct carryover *carryover, const struct output *output,
                       struct error *error)
{
    if (!carryover->frame.pixels)
        carryover->frame.pixels = malloc(slot_bytes(output));
    return carryover->frame.pixels || error_no_memory(error);
}

void carryover_free(struct carryover *carryover)
{
    guard_destroy(carryover->guard);
    free(carryover->frame.pixels);
}

void carryover_take(struct carryover *carryover, const struct ingest *ingest,
                    const struct output *output, const struct parameters *parameters)
{
    void *pixels = carryover->frame.pixels;
    const struct steering *steering = &output->steering;
    *carryover = (struct carryover){.guard = steering->guard,
                                    .state = steering->state,
                                    .parking = steering->parking,
                                    .fault = steering->fault,
                                    .culprits = steering->culprits,
                                    .generation = parameters->number,
                                    .last_frame = steering->last_frame,
                                    .trips = steering->trips,
                                    .divergence_checks = steering->divergence.checks,
                                    .frames = carryover->frames + ring_count(output->records),
                                    .lost = ingest->lost,
                                    .skipped = ingest->skipped,
                                    .pixels_saturated = output->pixels_saturated,
                                    .commands = steering->commands,
                                    .clipped = steering->clipped,
                                    .refused = steering->refused,
                                    .frame = ingest->frame,
                                    .rows = ingest->rows,
                                    .spoilt = ingest->spoilt};
    carryover->frame.pixels = memcpy(pixels, ingest->frame.pixels, slot_bytes(output));
}

void carryover_give(const struct carryover *carryover, struct ingest *ingest, struct output *output,
                    struct parameters *parameters)
{
    struct steering *steering = &output->steering;
    /* The first generation lies where an odd number finds it. */
    parameters->number = parameters->generations[1].number = (carryover->generation + 1) | 1;
    steering->state = carryover->state;
    steering->parking = carryover->parking;
    steering->fault = carryover->fault;
    steering->culprits = carryover->culprits;
    steering->last_frame = carryover->last_frame;
    steering->trips = carryover->trips;
    steering->divergence.checks = carryover->divergence_checks;
    steering->commands = carryover->commands;
    steering->clipped = carryover->clipped;
    steering->refused = carryover->refused;
    output->pixels_saturated = carryover->pixels_saturated;
    ingest->lost = carryover->lost;
    ingest->skipped = carryover->skipped;
    ingest->frame = carryover->frame;
    ingest->rows = carryover->rows;
    ingest->spoilt = carryover->spoilt;
    memcpy(engine_pixels(ingest->engine, pool_free_slot(ingest->pool)), carryover->frame.pixels,
           slot_bytes(output));
    if (!guard_driven(steering->guard))
        guard_restart(steering->guard, steering->generation->park);
}
