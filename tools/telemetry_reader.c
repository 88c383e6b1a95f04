#include "tools/telemetry_reader.h"

#include "base/core/common.h"
#include "base/os/clock.h"
#include "base/os/interrupt.h"

#include <stdlib.h>

#define MIN_PATIENCE_NS (2 * NS_PER_S)
#define POLL_NS (250 * NS_PER_US)
#define CHECK_AFTER_NS (20 * NS_PER_MS) /* of silence: is the service still there? */

struct telemetry_reader {
    struct ring *records, *frames;
    struct telemetry_record *record;
    uint64_t index; /* of the next frame */
    int64_t patience_ns;
};

static bool open_rings(struct telemetry_reader *reader, const json_t *names, struct error *error)
{
    reader->records = ring_open(json_member_text(names, "records"), error);
    reader->frames = reader->records ? ring_open(json_member_text(names, "pixels"), error) : NULL;
    if (!reader->frames)
        return false;
    struct ring_geometry size = telemetry_reader_geometry(reader);
    reader->record = calloc(1, telemetry_record_bytes(size.slopes, size.actuators));
    return reader->record || error_no_memory(error);
}

static bool ask_patience(struct telemetry_reader *reader, struct client *client,
                         const json_t *status, struct error *error)
{
    const char *camera =
        json_member_text(json_array_get(json_object_get(status, "cameras"), 0), "name");
    char key[128];
    snprintf(key, sizeof key, "camera.%s%stimeout_ms", camera, *camera ? "." : "");
    json_t *reply = client_get(client, key, error);
    if (!reply)
        return false;
    reader->patience_ns = GREATER(json_member_number(reply, "value") * NS_PER_MS, MIN_PATIENCE_NS);
    json_decref(reply);
    return true;
}

struct telemetry_reader *telemetry_reader_open(struct client *client, const json_t *status,
                                               struct error *error)
{
    struct telemetry_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        error_no_memory(error);
        return NULL;
    }
    /* In this order: an answer proves that the rings are not those of a successor. */
    if (!open_rings(reader, json_object_get(status, "rings"), error) ||
        !ask_patience(reader, client, status, error)) {
        telemetry_reader_close(reader);
        return NULL;
    }
    telemetry_reader_catch_up(reader);
    return reader;
}

void telemetry_reader_close(struct telemetry_reader *reader)
{
    if (!reader)
        return;
    ring_close(reader->records);
    ring_close(reader->frames);
    free(reader->record);
    free(reader);
}

struct ring_geometry telemetry_reader_geometry(const struct telemetry_reader *reader)
{
    return ring_geometry(reader->records);
}

void telemetry_reader_catch_up(struct telemetry_reader *reader)
{
    reader->index = ring_count(reader->records);
}

uint64_t telemetry_reader_position(const struct telemetry_reader *reader)
{
    return reader->index;
}

void telemetry_reader_seek(struct telemetry_reader *reader, uint64_t index)
{
    reader->index = index;
}

static enum ring_result read_record(struct telemetry_reader *reader)
{
    struct ring_geometry size = telemetry_reader_geometry(reader);
    for (;;) {
        enum ring_result result = ring_read(reader->records, reader->index, reader->record,
                                            telemetry_record_bytes(size.slopes, size.actuators));
        if (result != RING_OVERWRITTEN)
            return result;
        /* Not the very oldest, which would be overwritten in its turn. */
        uint64_t safe = ring_oldest(reader->records) + ring_capacity(reader->records) / 8;
        reader->index = GREATER(reader->index + 1, safe);
    }
}

static bool wait_for_record(struct telemetry_reader *reader, struct error *error)
{
    for (int64_t start_ns = clock_now_ns(); interrupt_check(error);) {
        /* These first: a stall of ours is not the camera's, and a last frame is not left unread. */
        int64_t now_ns = clock_now_ns();
        bool abandoned = now_ns - start_ns > CHECK_AFTER_NS && ring_abandoned(reader->records);
        enum ring_result result = read_record(reader);
        if (result == RING_OK)
            return true;
        if (result == RING_CLOSED && ring_replaced(reader->records))
            return error_runtime(error, "the service was given other boxes");
        if (result == RING_CLOSED)
            return error_runtime(error, "the service has stopped");
        if (abandoned)
            return error_runtime(error, "the service went away without stopping; see its log");
        if (now_ns - start_ns > reader->patience_ns)
            return error_runtime(error,
                                 "no frame has come for %.3g s; check the camera, or raise "
                                 "camera.timeout_ms if it is that slow",
                                 (double)reader->patience_ns / NS_PER_S);
        clock_sleep_until(now_ns + POLL_NS);
    }
    return false;
}

const struct telemetry_record *telemetry_reader_next_record(struct telemetry_reader *reader,
                                                            uint64_t *index, struct error *error)
{
    if (!wait_for_record(reader, error))
        return NULL;
    *index = reader->index++;
    return reader->record;
}

bool telemetry_reader_wait(const struct telemetry_reader *reader, int64_t most_ns)
{
    for (int64_t end_ns = clock_now_ns() + most_ns; reader->index >= ring_count(reader->records);) {
        if (clock_now_ns() > end_ns)
            return telemetry_reader_has_ended(reader);
        clock_sleep_until(clock_now_ns() + POLL_NS);
    }
    return true;
}

bool telemetry_reader_has_ended(const struct telemetry_reader *reader)
{
    char unused;
    return ring_read(reader->records, INT64_MAX, &unused, 0) == RING_CLOSED ||
           ring_abandoned(reader->records);
}

struct telemetry_pixels *telemetry_reader_copy_pixels(const struct telemetry_reader *reader,
                                                      uint64_t index)
{
    return telemetry_copy_pixels(reader->frames, index);
}
