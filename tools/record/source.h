/* One run of the service, with one set of boxes, as a recorder reads it. */
#pragma once

#include "base/files/recording.h"
#include "tools/record/queue.h"
#include "tools/telemetry_reader.h"

struct record_source {
    struct telemetry_reader *reader;
    struct ring *events; /* NULL where the service has none */
    uint64_t last_event; /* that was read */
    json_t *origin;      /* from record_ask_origin() */
};

/* Begins at the next frame and the next event. Close it even after a failure. */
bool record_source_open(struct record_source *source, const char *socket_path, bool task_arrays,
                        struct error *error);
void record_source_close(struct record_source *source);

/* The reply to `configuration`, with the status's `generation`. Without `task_arrays` the service
 * writes no files of them, of which there would be one for each round of a night. */
json_t *record_ask_origin(struct client *client, const json_t *status, bool task_arrays,
                          struct error *error);

/* It points into `origin`. */
struct recording_spec record_spec(struct ring_geometry size, int pixels_every,
                                  const json_t *origin);

/* What to read, and how far that has got. */
struct record_plan {
    int frames;       /* or 0 for any number */
    double seconds;   /* likewise */
    int pixels_every; /* 0 for none */
    bool endures;     /* a silent camera */
    bool json_progress;

    int64_t start_ns;
    uint64_t taken;
};

bool record_plan_is_met(const struct record_plan *plan);

/* Passes frames and events on until the plan is met, or else says what ended it. */
bool record_source_read(struct record_source *source, struct record_plan *plan,
                        struct record_queue *queue, record_note *take_event, struct error *error);
