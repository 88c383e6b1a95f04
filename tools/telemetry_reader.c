#include "tools/telemetry_reader.h"

#include "base/core/common.h"
#include "base/core/pixel.h"
#include "base/os/clock.h"

#include <stdlib.h>

#define MIN_PATIENCE_NS (2 * NS_PER_S)
#define POLL_NS (250 * NS_PER_US)
#define CHECK_AFTER_NS (20 * NS_PER_MS) /* of silence: is the service still there? */

struct feed {
    struct ring *records, *frames;
    struct telemetry_record *record;
    struct telemetry_pixels *frame;
    uint64_t index; /* of the next frame */
    int64_t patience_ns;
};

static bool open_rings(struct feed *feed, const json_t *names, struct error *error)
{
    feed->records = ring_open(json_member_text(names, "records"), error);
    feed->frames = feed->records ? ring_open(json_member_text(names, "pixels"), error) : NULL;
    if (!feed->frames)
        return false;
    struct ring_geometry size = feed_geometry(feed);
    feed->record = calloc(1, telemetry_record_bytes(size.slopes, size.actuators));
    feed->frame = calloc(1, telemetry_pixels_bytes(size, PIXEL_F32));
    return (feed->record && feed->frame) || error_no_memory(error);
}

static bool ask_patience(struct feed *feed, struct client *client, const json_t *status,
                         struct error *error)
{
    const char *camera =
        json_member_text(json_array_get(json_object_get(status, "cameras"), 0), "name");
    char key[128];
    snprintf(key, sizeof key, "camera.%s%stimeout_ms", camera, *camera ? "." : "");
    json_t *reply = client_get(client, key, error);
    if (!reply)
        return false;
    feed->patience_ns = GREATER(json_member_number(reply, "value") * NS_PER_MS, MIN_PATIENCE_NS);
    json_decref(reply);
    return true;
}

struct feed *feed_open(struct client *client, const json_t *status, struct error *error)
{
    struct feed *feed = calloc(1, sizeof *feed);
    if (!feed) {
        error_no_memory(error);
        return NULL;
    }
    /* In this order: an answer proves that the rings are not those of a successor. */
    if (!open_rings(feed, json_object_get(status, "rings"), error) ||
        !ask_patience(feed, client, status, error)) {
        feed_close(feed);
        return NULL;
    }
    feed_catch_up(feed);
    return feed;
}

void feed_close(struct feed *feed)
{
    if (!feed)
        return;
    ring_close(feed->records);
    ring_close(feed->frames);
    free(feed->record);
    free(feed->frame);
    free(feed);
}

struct ring_geometry feed_geometry(const struct feed *feed)
{
    return ring_geometry(feed->records);
}

void feed_catch_up(struct feed *feed)
{
    feed->index = ring_count(feed->records);
}

uint64_t feed_position(const struct feed *feed)
{
    return feed->index;
}

void feed_seek(struct feed *feed, uint64_t index)
{
    feed->index = index;
}

static enum ring_result read_record(struct feed *feed)
{
    struct ring_geometry size = feed_geometry(feed);
    for (;;) {
        enum ring_result result = ring_read(feed->records, feed->index, feed->record,
                                            telemetry_record_bytes(size.slopes, size.actuators));
        if (result != RING_OVERWRITTEN)
            return result;
        /* Not the very oldest, which would be overwritten in its turn. */
        uint64_t safe = ring_oldest(feed->records) + ring_capacity(feed->records) / 8;
        feed->index = GREATER(feed->index + 1, safe);
    }
}

static bool wait_for_record(struct feed *feed, const atomic_bool *stop, struct error *error)
{
    for (int64_t start_ns = clock_now_ns(); !stop || !*stop;) {
        /* These first: a stall of ours is not the camera's, and a last frame is not left unread. */
        int64_t now_ns = clock_now_ns();
        bool abandoned = now_ns - start_ns > CHECK_AFTER_NS && ring_abandoned(feed->records);
        enum ring_result result = read_record(feed);
        if (result == RING_OK)
            return true;
        if (result == RING_CLOSED && ring_replaced(feed->records))
            return error_runtime(error, "the service was given other boxes");
        if (result == RING_CLOSED)
            return error_runtime(error, "the service has stopped");
        if (abandoned)
            return error_runtime(error, "the service went away without stopping; see its log");
        if (now_ns - start_ns > feed->patience_ns)
            return error_runtime(error,
                                 "no frame has come for %.3g s; check the camera, or raise "
                                 "camera.timeout_ms if it is that slow",
                                 (double)feed->patience_ns / NS_PER_S);
        clock_sleep_until(now_ns + POLL_NS);
    }
    return error_runtime(error, "interrupted");
}

const struct telemetry_record *feed_next_record(struct feed *feed, const atomic_bool *stop,
                                                uint64_t *index, struct error *error)
{
    if (!wait_for_record(feed, stop, error))
        return NULL;
    *index = feed->index++;
    return feed->record;
}

struct telemetry_pixels *feed_copy_pixels(const struct feed *feed, uint64_t index)
{
    return telemetry_copy_pixels(feed->frames, index);
}

const struct telemetry_record *feed_next(struct feed *feed, float *pixels, struct error *error)
{
    struct ring_geometry size = feed_geometry(feed);
    for (uint64_t index; feed_next_record(feed, NULL, &index, error); feed_catch_up(feed)) {
        if (!pixels)
            return feed->record;
        if (ring_read(feed->frames, index, feed->frame, telemetry_pixels_bytes(size, PIXEL_F32)) ==
            RING_OK) {
            pixels_to_float(pixels, feed->frame->pixels, feed->frame->format,
                            (size_t)size.width * size.height);
            return feed->record;
        }
    }
    return NULL;
}
