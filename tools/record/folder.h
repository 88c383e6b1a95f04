/* Writes a folder of recordings, one for each second, so that a kill or a power cut costs only the
 * one that is open. While a queue has it for its sink, it belongs to that queue's thread. */
#pragma once

#include "base/files/recording.h"
#include "tools/record/queue.h"

struct record_folder;

struct folder_totals {
    struct recording_totals frames; /* in finished files */
    uint64_t files, removed;
};

/* `max_bytes` is 0 for no cap. */
struct record_folder *record_folder_open(const char *path, int64_t max_bytes, int pixels_every,
                                         struct error *error);
void record_folder_close(struct record_folder *folder); /* takes NULL */

/* Around each run of the service. The end finishes the open file, even after a failure. */
struct record_sink record_folder_begin(struct record_folder *folder, struct ring_geometry size,
                                       json_t *origin);
bool record_folder_end(struct record_folder *folder, struct error *error);

/* Notes: a list of events, a status's `sky`, and the origin of the files to come. */
record_note record_folder_events, record_folder_sky, record_folder_origin;

/* The time of the last of the service's events that the folder has, or 0. */
double record_folder_newest_event_s(const struct record_folder *folder);

struct folder_totals record_folder_totals(const struct record_folder *folder);
