/* The running service's frames, one after another, from its telemetry rings. A reader that falls
 * a whole ring behind skips frames. One reader never spans two runs of the service, or two sets of
 * boxes: after a change of boxes, open another. */
#pragma once

#include "base/telemetry/ring.h"
#include "base/telemetry/telemetry.h"
#include "tools/client.h"

struct telemetry_reader;

/* Begins at the next frame. `status` is the service's. */
struct telemetry_reader *telemetry_reader_open(struct client *client, const json_t *status,
                                               struct error *error);
void telemetry_reader_close(struct telemetry_reader *reader); /* takes NULL */

struct ring_geometry telemetry_reader_geometry(const struct telemetry_reader *reader);

/* Drops the frames that came before now. */
void telemetry_reader_catch_up(struct telemetry_reader *reader);

/* The ring index of the next frame. */
uint64_t telemetry_reader_position(const struct telemetry_reader *reader);

/* Goes on from this ring index, such as the `record` of a change. */
void telemetry_reader_seek(struct telemetry_reader *reader, uint64_t index);

/* Waits for a frame, and gives its record, valid until the next call, and its index. Fails if the
 * service goes, if the camera is silent for camera.timeout_ms and at least 2 s, or after an
 * interrupt. */
const struct telemetry_record *telemetry_reader_next_record(struct telemetry_reader *reader,
                                                            uint64_t *index, struct error *error);

/* Waits up to so long. True if the call above would now return at once, for good or ill. */
bool telemetry_reader_wait(const struct telemetry_reader *reader, int64_t most_ns);

/* Whether no more frames will come, for new boxes or the service's end. */
bool telemetry_reader_has_ended(const struct telemetry_reader *reader);

/* The caller's to free, or NULL if they have been overwritten. */
struct telemetry_pixels *telemetry_reader_copy_pixels(const struct telemetry_reader *reader,
                                                      uint64_t index);
