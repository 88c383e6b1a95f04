#include "tools/report/timeline.h"

#include "base/core/common.h"
#include "base/core/log.h"
#include "tools/record/event_file.h"
#include "tools/report/worker.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>

static int is_fits(const struct dirent *entry)
{
    return fnmatch("*.fits", entry->d_name, FNM_PERIOD) == 0;
}

static void keep_event(void *events, json_t *event)
{
    json_array_append(events, event);
}

struct dated {
    double time_s;
    size_t place;
};

static int compare_dates(const void *a, const void *b)
{
    const struct dated *one = a, *other = b;
    return one->time_s != other->time_s ? (one->time_s > other->time_s ? 1 : -1)
                                        : (one->place > other->place) - (one->place < other->place);
}

/* Recordings that overlap, as those of trips do, hold some events twice. */
static bool sort_events(struct timeline *timeline)
{
    size_t count = json_array_size(timeline->events);
    struct dated *order = calloc(count + 1, sizeof *order);
    if (!order)
        return false;
    for (size_t i = 0; i < count; i++)
        order[i] =
            (struct dated){json_member_number(json_array_get(timeline->events, i), "time"), i};
    qsort(order, count, sizeof *order, compare_dates);
    json_t *sorted = json_array(), *last = NULL;
    for (size_t i = 0; i < count; i++) {
        json_t *event = json_array_get(timeline->events, order[i].place);
        if (!json_equal(event, last))
            json_array_append(sorted, last = event);
    }
    free(order);
    json_decref(timeline->events);
    return (timeline->events = sorted);
}

/* One damaged file does not cost the night its report. */
static bool read_file(struct timeline *timeline, struct worker *worker, int entry,
                      struct error *error)
{
    if (worker_read(worker, timeline, entry, error))
        return true;
    error_format_prefix(error, "%s: ", worker->entries[entry]->d_name);
    if (error->kind == ERROR_INPUT)
        return false;
    log_warning("%s", error->text);
    json_array_append_new(timeline->damaged, json_from_text(error->text));
    return true;
}

bool timeline_read(struct timeline *timeline, const char *folder, struct error *error)
{
    *timeline = (struct timeline){.events = json_array(), .damaged = json_array()};
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_fits, alphasort);
    if (count < 0)
        return error_input(error, "%s: cannot be read as a folder: %m", folder);
    bool going = true, has_events = event_file_read(folder, keep_event, timeline->events);
    struct worker worker = {folder, entries, count, .with_events = !has_events};
    for (int i = 0; i < count && going && !timeline->out_of_memory; i++)
        going = read_file(timeline, &worker, i, error);
    worker_stop(&worker);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    if (going && (timeline->out_of_memory || !sort_events(timeline)))
        return error_no_memory(error);
    return going &&
           (timeline->frames ||
            error_input(error, "%s has no recordings; `aortc record --dir` makes them", folder));
}

void timeline_free(struct timeline *timeline)
{
    for (int i = 0; i < FIGURES; i++)
        free(timeline->series[i].points);
    json_decref(timeline->events);
    json_decref(timeline->damaged);
}
