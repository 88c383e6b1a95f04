/* The running service's frames, one after another, from its telemetry rings. A reader that falls
 * a whole ring behind skips frames. One feed never spans two runs of the service, or two sets of
 * boxes: after a change of boxes, open another. */
#pragma once

#include "base/telemetry/ring.h"
#include "base/telemetry/telemetry.h"
#include "tools/client.h"

#include <stdatomic.h>

struct feed;

/* Begins at the next frame. `status` is the service's. */
struct feed *feed_open(struct client *client, const json_t *status, struct error *error);
void feed_close(struct feed *feed); /* takes NULL */

struct ring_geometry feed_geometry(const struct feed *feed);

/* Drops the frames that came before now. */
void feed_catch_up(struct feed *feed);

/* The ring index of the next frame. */
uint64_t feed_position(const struct feed *feed);

/* Goes on from this ring index, such as the `record` of a change. */
void feed_seek(struct feed *feed, uint64_t index);

/* Waits for a frame, and gives its record, valid until the next call. `pixels` is NULL or receives
 * the same frame's (height, width). Fails if the service goes, or the camera is silent for
 * camera.timeout_ms and at least 2 s. */
const struct telemetry_record *feed_next(struct feed *feed, float *pixels, struct error *error);

/* The same in two steps, so that a record outlasts its pixels. The wait also fails once `*stop` is
 * set. The pixels are the caller's to free, or NULL if they have been overwritten. */
const struct telemetry_record *feed_next_record(struct feed *feed, const atomic_bool *stop,
                                                uint64_t *index, struct error *error);
struct telemetry_pixels *feed_copy_pixels(const struct feed *feed, uint64_t index);
