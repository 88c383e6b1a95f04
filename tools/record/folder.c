#include "tools/record/folder.h"

#include "base/core/common.h"
#include "base/core/log.h"
#include "base/os/clock.h"
#include "base/telemetry/event_log.h"
#include "tools/record/event_file.h"
#include "tools/record/finished_files.h"
#include "tools/record/source.h"

#include <stdlib.h>
#include <string.h>

#define FILE_S 1.0 /* readers count on this: no frame is so much later than its file's name */
#define IDLE_NS (1200 * NS_PER_MS) /* a file is finished by then even if no frame comes */
#define PROMISED_S 2.0
#define SYNC_NS (500 * NS_PER_MS)
#define BETWEEN_WARNINGS_NS (60 * NS_PER_S)

struct record_folder {
    struct finished_files finished;
    struct event_file events;
    int64_t max_bytes;
    int pixels_every;
    struct folder_totals totals;
    int64_t sync_due_ns, warning_due_ns;
    json_t *waiting; /* events for the next file */

    /* Of this run of the service. */
    struct ring_geometry size;
    json_t *origin;
    enum pixel_format format;
    struct recording_place last;

    struct recording *recording; /* or NULL */
    char path[PATH_MAX];
    double start_s;
    int64_t opened_ns;
};

struct record_folder *record_folder_open(const char *path, int64_t max_bytes, int pixels_every,
                                         struct error *error)
{
    struct record_folder *folder = malloc(sizeof *folder);
    if (!folder) {
        (void)error_no_memory(error);
        return NULL;
    }
    *folder = (struct record_folder){.events.fd = -1,
                                     .max_bytes = max_bytes,
                                     .pixels_every = pixels_every,
                                     .waiting = json_array()};
    if (finished_files_open(&folder->finished, path, error) &&
        event_file_open(&folder->events, path, error) &&
        (!max_bytes || folder->finished.bytes <= max_bytes || /* or a slip would wipe out a night */
         error_input(error,
                     "%s has %.3g GB of recordings already, which --max-gb would remove; raise "
                     "it, or give another folder",
                     path, (double)folder->finished.bytes / 1e9)))
        return folder;
    record_folder_close(folder);
    return NULL;
}

void record_folder_close(struct record_folder *folder)
{
    if (!folder)
        return;
    finished_files_close(&folder->finished);
    event_file_close(&folder->events);
    json_decref(folder->waiting);
    json_decref(folder->origin);
    free(folder);
}

static bool events_failed(const struct record_folder *folder, struct error *error)
{
    return error_runtime(error, "%s/" EVENT_FILE ": cannot be written: %m",
                         folder->finished.folder);
}

static bool sync_events(struct record_folder *folder, struct error *error)
{
    folder->sync_due_ns = clock_now_ns() + SYNC_NS;
    return event_file_sync(&folder->events) || events_failed(folder, error);
}

static void warn_if_late(struct record_folder *folder)
{
    int64_t now_ns = clock_now_ns();
    double late_s = clock_unix_s(now_ns) - folder->start_s;
    if (late_s <= PROMISED_S || now_ns < folder->warning_due_ns)
        return;
    folder->warning_due_ns = now_ns + BETWEEN_WARNINGS_NS;
    log_warning("frames took %.1f s to reach the disk, and a crash could lose as much; use a "
                "faster disk, or record fewer pixels",
                late_s);
}

static bool finish_file(struct record_folder *folder, struct error *error)
{
    struct recording *recording = folder->recording;
    folder->recording = NULL;
    struct recording_totals own =
        recording ? recording_totals(recording) : (struct recording_totals){0};
    if (own.frames == 0) {
        recording_discard(recording);
        return true;
    }
    if (!recording_finish(recording, error))
        return false;
    struct recording_totals *all = &folder->totals.frames;
    *all = (struct recording_totals){all->frames + own.frames, all->missed + own.missed,
                                     all->unread + own.unread, all->pixels_lost + own.pixels_lost};
    folder->totals.files++;
    warn_if_late(folder);
    return finished_files_add(&folder->finished, basename(folder->path), error) &&
           sync_events(folder, error);
}

/* For the next file, which takes up to twice its size until it is finished. */
static bool make_room(struct record_folder *folder, struct error *error)
{
    if (!folder->max_bytes)
        return true;
    int64_t spare = folder->events.bytes + 2 * folder->finished.newest_bytes;
    if (spare + folder->finished.newest_bytes > folder->max_bytes)
        return error_input(error,
                           "--max-gb must be at least %.3g, for three seconds and the events",
                           1.01 * (double)(spare + folder->finished.newest_bytes) / 1e9);
    return finished_files_shrink(&folder->finished, folder->max_bytes - spare, error);
}

static bool pass_waiting_events(struct record_folder *folder, struct error *error)
{
    bool passed = recording_add_events(folder->recording, folder->waiting, error);
    json_array_clear(folder->waiting);
    return passed;
}

static bool begin_file(struct record_folder *folder, double start_s, struct error *error)
{
    struct recording_spec spec = record_spec(folder->size, folder->pixels_every, folder->origin);
    spec.format = folder->format;
    spec.follows = folder->last;
    folder->start_s = start_s;
    folder->opened_ns = clock_now_ns();
    finished_files_next_path(&folder->finished, start_s, folder->path);
    return make_room(folder, error) &&
           (folder->recording = recording_create(folder->path, &spec, error)) &&
           pass_waiting_events(folder, error);
}

static bool add_frame(void *context, uint64_t index, const struct telemetry_record *record,
                      const struct telemetry_pixels *pixels, struct error *error)
{
    struct record_folder *folder = context;
    enum pixel_format format = pixels ? pixels->format : folder->format;
    bool same_type = format == folder->format || (!folder->format && folder->pixels_every > 1);
    bool fits = folder->recording && same_type && record->time_s >= folder->start_s &&
                record->time_s < folder->start_s + FILE_S;
    folder->format = format;
    if (!fits && !(finish_file(folder, error) && begin_file(folder, record->time_s, error)))
        return false;
    folder->last = (struct recording_place){true, record->frame, index};
    return recording_add(folder->recording, index, record, pixels, error);
}

static bool idle(void *context, struct error *error)
{
    struct record_folder *folder = context;
    int64_t now_ns = clock_now_ns();
    return (now_ns < folder->opened_ns + IDLE_NS || finish_file(folder, error)) &&
           (now_ns < folder->sync_due_ns || sync_events(folder, error));
}

struct record_sink record_folder_begin(struct record_folder *folder, struct ring_geometry size,
                                       json_t *origin)
{
    folder->size = size;
    folder->last.known = false;
    record_folder_origin(folder, origin, NULL);
    return (struct record_sink){folder, add_frame, idle};
}

bool record_folder_end(struct record_folder *folder, struct error *error)
{
    return finish_file(folder, error) && sync_events(folder, error);
}

bool record_folder_events(void *context, json_t *events, struct error *error)
{
    struct record_folder *folder = context;
    for (size_t i = 0; i < json_array_size(events); i++)
        if (!event_file_add(&folder->events, json_array_get(events, i)))
            return events_failed(folder, error);
    if (json_array_size(folder->waiting) < EVENT_LOG_CAPACITY)
        json_array_extend(folder->waiting, events);
    return !folder->recording || pass_waiting_events(folder, error);
}

bool record_folder_sky(void *context, json_t *sky, struct error *error)
{
    struct record_folder *folder = context;
    return !folder->recording || recording_add_sky(folder->recording, sky, error);
}

bool record_folder_origin(void *context, json_t *origin, struct error *error)
{
    (void)error;
    struct record_folder *folder = context;
    json_decref(folder->origin);
    folder->origin = json_incref(origin);
    return true;
}

double record_folder_newest_event_s(const struct record_folder *folder)
{
    return folder->events.newest_s;
}

struct folder_totals record_folder_totals(const struct record_folder *folder)
{
    struct folder_totals totals = folder->totals;
    totals.removed = folder->finished.removed;
    return totals;
}
