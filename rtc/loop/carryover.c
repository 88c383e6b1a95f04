#include "rtc/loop/legacy.h"

#include <stdlib.h>
#include <string.h>

static size_t slot_bytes(const struct output *output)
{
    struct ring_geometry size = output->geometry;
    return (size_t)size.width * size.height * pixel_bytes(PIXEL_F32);
}

bool legacy_reserve(struct legacy *legacy, const struct output *output, struct error *error)
{
    if (!legacy->frame.pixels)
        legacy->frame.pixels = malloc(slot_bytes(output));
    return legacy->frame.pixels || error_no_memory(error);
}

void legacy_free(struct legacy *legacy)
{
    guard_destroy(legacy->guard);
    free(legacy->frame.pixels);
}

void legacy_take(struct legacy *legacy, const struct ingest *ingest, const struct output *output,
                 const struct parameters *parameters)
{
    void *pixels = legacy->frame.pixels;
    const struct steering *steering = &output->steering;
    *legacy = (struct legacy){.guard = steering->guard,
                              .state = steering->state,
                              .parking = steering->parking,
                              .fault = steering->fault,
                              .cameras_at_fault = steering->culprits.cameras,
                              .mirrors_at_fault = steering->culprits.mirrors,
                              .generation = parameters->number,
                              .last_frame = steering->last_frame,
                              .trips = steering->trips,
                              .frames = legacy->frames + ring_count(output->records),
                              .lost = ingest->lost,
                              .skipped = ingest->skipped,
                              .pixels_saturated = output->pixels_saturated,
                              .commands = steering->commands,
                              .clipped = steering->clipped,
                              .refused = steering->refused,
                              .frame = ingest->frame,
                              .rows = ingest->rows,
                              .spoilt = ingest->spoilt};
    legacy->frame.pixels = memcpy(pixels, ingest->frame.pixels, slot_bytes(output));
}

void legacy_give(const struct legacy *legacy, struct ingest *ingest, struct output *output,
                 struct parameters *parameters)
{
    struct steering *steering = &output->steering;
    /* The first generation lies where an odd number finds it. */
    parameters->number = parameters->generations[1].number = (legacy->generation + 1) | 1;
    steering->state = legacy->state;
    steering->parking = legacy->parking;
    steering->fault = legacy->fault;
    steering->culprits.cameras = legacy->cameras_at_fault;
    steering->culprits.mirrors = legacy->mirrors_at_fault;
    steering->last_frame = legacy->last_frame;
    steering->trips = legacy->trips;
    steering->commands = legacy->commands;
    steering->clipped = legacy->clipped;
    steering->refused = legacy->refused;
    output->pixels_saturated = legacy->pixels_saturated;
    ingest->lost = legacy->lost;
    ingest->skipped = legacy->skipped;
    ingest->frame = legacy->frame;
    ingest->rows = legacy->rows;
    ingest->spoilt = legacy->spoilt;
    memcpy(engine_pixels(ingest->engine, pool_free_slot(ingest->pool)), legacy->frame.pixels,
           slot_bytes(output));
    if (!guard_driven(steering->guard))
        guard_restart(steering->guard, steering->generation->park);
}
