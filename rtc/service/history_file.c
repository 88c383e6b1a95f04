#include "rtc/service/history_file.h"

#include "base/core/common.h"
#include "base/core/date.h"
#include "base/core/log.h"
#include "base/core/pixel.h"
#include "base/files/recording.h"
#include "base/os/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PLANES_BYTES ((size_t)2 << 20)
#define NAME_PATTERN "trip-???\?-?\?-??T??????.??????Z.fits" /* the backslashes undo trigraphs */

void history_capture(struct history *history, const struct ring *pixels)
{
    size_t count = PLANES_BYTES / telemetry_pixels_bytes(ring_geometry(pixels), PIXEL_U16);
    count = LESSER(GREATER(count, 1), HISTORY_MOST_PLANES);
    uint64_t end = LESSER(history->trip_record + 1, ring_count(history->records));
    uint64_t oldest = ring_oldest(pixels);
    history->first_plane = GREATER(end - LESSER(end, count), oldest);
    for (size_t i = 0; i < count; i++)
        history->planes[i] = telemetry_copy_pixels(pixels, history->first_plane + i);
    history->end = ring_count(history->records);
    history->unix_s = clock_unix_s(clock_now_ns());
}

/* Names sort by date. One that is taken, as after the clock was set back, is passed over. */
static bool choose_path(const struct history *history, char path[PATH_MAX], struct error *error)
{
    if (mkdir(history->folder, 0777) != 0 && errno != EEXIST)
        return error_runtime(error, "cannot make %s: %m", history->folder);
    for (int64_t us = (int64_t)(history->unix_s * 1e6);; us++) {
        struct date_text date = date_text("%FT%H%M%S", us / 1000000);
        struct stat taken;
        if (snprintf(path, PATH_MAX, "%s/trip-%s.%06dZ.fits", history->folder, date.text,
                     (int)(us % 1000000)) >= PATH_MAX)
            return error_runtime(error, "the folder's name is too long");
        if (lstat(path, &taken) != 0)
            return true;
    }
}

/* Oldest first, running away from the loop, which goes on overwriting. */
static bool copy_records(const struct history *history, struct recording *recording,
                         struct error *error)
{
    size_t bytes = ring_entry_bytes(history->records);
    struct telemetry_record *record = malloc(bytes);
    bool going = record || error_no_memory(error);
    for (uint64_t index = ring_oldest(history->records); going && index < history->end; index++) {
        uint64_t plane = index - history->first_plane;
        if (ring_read(history->records, index, record, bytes) == RING_OK)
            going =
                recording_add(recording, index, record,
                              plane < HISTORY_MOST_PLANES ? history->planes[plane] : NULL, error);
    }
    free(record);
    return going;
}

static int is_trip_file(const struct dirent *entry)
{
    return fnmatch(NAME_PATTERN, entry->d_name, 0) == 0;
}

static void remove_oldest(const char *folder, const char *newest)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_trip_file, alphasort);
    for (int i = 0, excess = count - HISTORY_MOST_FILES; i < count; i++) {
        char path[PATH_MAX + NAME_MAX + 1];
        snprintf(path, sizeof path, "%s/%s", folder, entries[i]->d_name);
        if (strcmp(path, newest) != 0 && excess-- > 0)
            unlink(path);
        free(entries[i]);
    }
    free(entries);
}

static struct recording *create(const struct history *history, const char *path,
                                struct error *error)
{
    struct recording_spec spec = {.geometry = ring_geometry(history->records),
                                  .pixels = RECORDING_SOME_PIXELS,
                                  .configuration =
                                      json_member_text(history->origin, "configuration"),
                                  .layout = history->origin,
                                  .calibration = json_member_text(history->origin, "set"),
                                  .trip = history->reason,
                                  .trip_record = history->trip_record};
    return recording_create(path, &spec, error);
}

bool history_write(const struct history *history, struct error *error)
{
    char path[PATH_MAX];
    struct recording *recording =
        choose_path(history, path, error) ? create(history, path, error) : NULL;
    if (!recording)
        return false;
    bool whole = copy_records(history, recording, error) &&
                 recording_add_events(recording, history->events, error);
    uint64_t frames = recording_totals(recording).frames;
    if (frames == 0) {
        recording_discard(recording);
        return whole && error_runtime(error, "they were overwritten before the disk took them");
    }
    if (!recording_finish(recording, error))
        return false;
    remove_oldest(history->folder, path);
    log_info("saved %" PRIu64 " frames from before the trip in %s", frames, path);
    return whole;
}

void history_free(struct history *history)
{
    for (size_t i = 0; i < HISTORY_MOST_PLANES; i++)
        free(history->planes[i]);
    json_decref(history->origin);
    json_decref(history->events);
    ring_release(history->records);
    free(history);
}
