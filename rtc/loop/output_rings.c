/* The output thread's two telemetry rings. */
#include "base/core/counter.h"
#include "base/core/log.h"
#include "base/os/memory.h"
#include "rtc/loop/output.h"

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

/* Band by band, so that memory is read once. */
static void copy_up_to(struct output *output, enum pixel_format format, size_t end)
{
    struct pixel_copy *copy = &output->copy;
    if (!copy->entry)
        copy->entry = ring_begin(output->pixels);
    const char *pixels = engine_pixels(output->engine, output->slot);
    while (copy->bytes < end) {
        size_t bytes = LESSER(end - copy->bytes, BAND_BYTES), count = bytes / pixel_bytes(format);
        struct pixel_rows band = {pixels + copy->bytes, format, format, count, count, 1};
        memory_copy_past_cache(copy->entry->pixels + copy->bytes, band.pixels, bytes);
        if (!output->joined)
            saturation_take(&copy->tally, band,
                            *output->machine.generation->settings.pixel_saturation);
        copy->bytes += bytes;
    }
}

bool output_copy_band(struct output *output)
{
    int rows = pool_rows(output->pool, output->slot);
    if (rows <= 0)
        return false;
    enum pixel_format format = output->pool->slots[output->slot].format;
    size_t end = output->copy.bytes + BAND_BYTES;
    if (end > (size_t)rows * output->geometry.width * pixel_bytes(format))
        return false;
    copy_up_to(output, format, end);
    return true;
}

/* Returns how many of all are saturated. */
static uint32_t copy_other_pixels(struct output *output, enum pixel_format format)
{
    size_t width = output->geometry.width, height = output->geometry.height;
    copy_up_to(output, format, width * height * pixel_bytes(format));
    const float *levels = output->machine.generation->settings.pixel_saturation;
    const void *pixels = engine_pixels(output->engine, output->slot);
    return output->joined ? joined_count_saturated(output->joined, pixels, format, levels)
                          : saturation_count(&output->saturation, output->copy.tally);
}

void output_write_record(struct output *output, const struct telemetry_record *heading)
{
    struct telemetry_record *record = output->record = ring_begin(output->records);
    *record = *heading;
    size_t slopes = output->geometry.slopes, actuators = output->geometry.actuators;
    memory_copy_past_cache(record->values, engine_slopes(output->engine), slopes * sizeof(float));
    memory_copy_past_cache(record->values + slopes, guard_command(output->machine.guard),
                           actuators * sizeof(float));
    *telemetry_probe(record, slopes, actuators) = output->machine.sent_probe;
}

void output_publish(struct output *output, const struct pool_frame *frame)
{
    uint32_t saturated = output->record->saturated =
        frame ? copy_other_pixels(output, frame->format) : 0;
    if (frame) {
        output->copy.entry->frame = frame->number;
        output->copy.entry->format = frame->format;
    }
    memory_end_copies();
    counter_add(&output->pixels_saturated, saturated);
    if (frame)
        ring_commit(output->pixels); /* first, so that whoever sees a record finds them */
    ring_commit(output->records);
}
