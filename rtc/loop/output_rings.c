/* The output thread's two telemetry rings. */
#include "base/core/counter.h"
#include "base/core/log.h"
#include "base/os/memory.h"
#include "rtc/loop/output.h"

#include <math.h>
#include <string.h>

#define USUAL_RING_BYTES ((size_t)24 << 20)
#define RING_FEWEST_ENTRIES 4
#define RING_MOST_ENTRIES 65536

/* So much of a frame is still in the first cache when it has been searched. */
#define BAND_BYTES 8192

static struct ring *create_ring(const struct loop_spec *spec, const char *name, size_t bytes,
                                size_t entry_bytes, struct ring_geometry geometry,
                                struct error *error)
{
    bytes = bytes ? bytes : USUAL_RING_BYTES;
    size_t room = name ? ring_room_bytes() / 4 * 3 : SIZE_MAX; /* a container has only 64 MiB */
    if (bytes > room) {
        log_warning("/dev/shm is short of room, so a telemetry ring has %zu MiB rather than %zu",
                    room >> 20, bytes >> 20);
        bytes = room;
    }
    size_t capacity =
        LESSER(bytes / ROUND_UP(entry_bytes + CACHE_LINE, CACHE_LINE), RING_MOST_ENTRIES);
    return ring_create(&(struct ring_spec){name, spec->ring_group, entry_bytes,
                                           GREATER(capacity, RING_FEWEST_ENTRIES), geometry},
                       error);
}

bool output_create_rings(struct output *output, const struct loop_spec *spec, struct error *error)
{
    struct ring_geometry geometry = {spec->engine.width, spec->engine.height,
                                     engine_slope_count(&spec->engine), spec->engine.actuators};
    size_t record_bytes = telemetry_record_bytes(geometry.slopes, geometry.actuators);
    size_t frame_bytes = telemetry_pixels_bytes(geometry, PIXEL_F32);
    output->geometry = geometry;
    output->records =
        create_ring(spec, spec->records_name, spec->ring_bytes, record_bytes, geometry, error);
    if (output->records)
        output->pixels = create_ring(spec, spec->pixels_name, spec->pixel_ring_bytes, frame_bytes,
                                     geometry, error);
    return output->pixels;
}

static struct pixel_rows rows_of(const struct output *output, enum pixel_format format, int first,
                                 int end)
{
    size_t width = output->geometry.width;
    const char *pixels = engine_pixels(output->engine, output->slot);
    return (struct pixel_rows){
        pixels + first * width * pixel_bytes(format), format, format, width, width, end - first};
}

static uint32_t count_saturated(struct output *output, enum pixel_format format, float brightest)
{
    const float *levels = output->machine.generation->settings.pixel_saturation;
    struct pixel_rows frame = rows_of(output, format, 0, (int)output->geometry.height);
    return output->joined ? joined_count_saturated(output->joined, frame.pixels, format, levels)
                          : saturation_count(&output->saturation, frame, brightest, *levels);
}

/* Band by band, so that memory is read once. */
uint32_t output_write_pixels(struct output *output, const struct pool_frame *frame)
{
    struct telemetry_pixels *entry = ring_begin(output->pixels);
    *entry = (struct telemetry_pixels){.frame = frame->number, .format = frame->format};
    const char *pixels = engine_pixels(output->engine, output->slot);
    size_t row_bytes = output->geometry.width * pixel_bytes(frame->format), copied = 0;
    int height = (int)output->geometry.height, band = (int)DIVIDE_UP(BAND_BYTES, row_bytes);
    float brightest = -INFINITY;
    for (int row = 0; row < height; row += band) {
        int end = LESSER(row + band, height);
        if (!output->joined)
            brightest =
                fmaxf(brightest, saturation_brightest(rows_of(output, frame->format, row, end)));
        size_t ready = end * row_bytes - (end < height ? end * row_bytes % CACHE_LINE : 0);
        memory_copy_past_cache(entry->pixels + copied, pixels + copied, ready - copied);
        copied = ready;
    }
    memory_end_copies();
    ring_commit(output->pixels);
    uint32_t saturated = count_saturated(output, frame->format, brightest);
    counter_add(&output->pixels_saturated, saturated);
    return saturated;
}

void output_write_record(struct output *output, const struct telemetry_record *heading)
{
    struct telemetry_record *record = ring_begin(output->records);
    *record = *heading;
    size_t slopes = output->geometry.slopes, actuators = output->geometry.actuators;
    memcpy(record->values, engine_slopes(output->engine), slopes * sizeof(float));
    memcpy(record->values + slopes, guard_command(output->machine.guard),
           actuators * sizeof(float));
    ring_commit(output->records);
}
