#include "tools/feed.h"

#include "base/clock.h"
#include "base/common.h"
#include "base/pixel.h"

#include <stdlib.h>

#define MIN_PATIENCE_NS (2 * NS_PER_S)
#define POLL_NS (250 * NS_PER_US)
#define PING_NS (250 * NS_PER_MS)

struct feed {
    struct client *client;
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
    feed->frame =
        calloc(1, sizeof *feed->frame + (size_t)size.width * size.height * PIXEL_MAX_BYTES);
    return (feed->record && feed->frame) || error_no_memory(error);
}

static bool ask_patience(struct feed *feed, struct error *error)
{
    json_t *reply = client_get(feed->client, "camera.timeout_ms", error);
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
    feed->client = client;
    if (!open_rings(feed, json_object_get(status, "rings"), error) || !ask_patience(feed, error)) {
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

void feed_seek(struct feed *feed, uint64_t index)
{
    feed->index = index;
}

static enum ring_result read_frame(struct feed *feed, float *pixels)
{
    struct ring_geometry size = feed_geometry(feed);
    enum ring_result result = ring_read(feed->records, feed->index, feed->record,
                                        telemetry_record_bytes(size.slopes, size.actuators));
    if (result != RING_OK || !pixels)
        return result;
    size_t count = (size_t)size.width * size.height;
    result = ring_read(feed->frames, feed->index, feed->frame,
                       sizeof *feed->frame + count * PIXEL_MAX_BYTES);
    if (result == RING_OK)
        pixels_to_float(pixels, feed->frame->pixels, feed->frame->format, count);
    return result;
}

/* A service that was killed leaves its rings open, so only the socket can tell. */
static bool ping(struct feed *feed, struct error *error)
{
    json_t *status = client_command(feed->client, "status", error);
    if (!status)
        return false;
    json_decref(status);
    return true;
}

static bool wait_for_frame(struct feed *feed, float *pixels, struct error *error)
{
    int64_t start_ns = clock_now_ns(), ping_ns = start_ns + PING_NS;
    for (;;) {
        int64_t now_ns = clock_now_ns(); /* first, so that a stall of ours is not the camera's */
        enum ring_result result = read_frame(feed, pixels);
        if (result == RING_OK)
            return true;
        if (result == RING_CLOSED)
            return error_runtime(error, "the service has stopped");
        if (result == RING_OVERWRITTEN) {
            feed->index = GREATER(feed->index + 1, ring_count(feed->records) - 1);
            continue;
        }
        if (now_ns - start_ns > feed->patience_ns)
            return error_runtime(error,
                                 "no frame has come for %.3g s; check the camera, or raise "
                                 "camera.timeout_ms if it is that slow",
                                 (double)feed->patience_ns / NS_PER_S);
        if (now_ns > ping_ns) {
            if (!ping(feed, error))
                return false;
            ping_ns = now_ns + PING_NS;
        }
        clock_sleep_until(now_ns + POLL_NS);
    }
}

const struct telemetry_record *feed_next(struct feed *feed, float *pixels, struct error *error)
{
    if (!wait_for_frame(feed, pixels, error))
        return NULL;
    feed->index++;
    return feed->record;
}
