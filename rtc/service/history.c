#include "rtc/service/history.h"

#include "base/core/log.h"
#include "base/os/clock.h"
#include "base/os/event.h"
#include "base/telemetry/event_log.h"
#include "rtc/service/events.h"
#include "rtc/service/history_file.h"
#include "rtc/service/origin.h"
#include "rtc/service/report.h"

#include <stdlib.h>
#include <string.h>

#define LOOK_NS (5 * NS_PER_MS) /* well within what the pixel ring holds */
#define EXIT_PATIENCE_NS (5 * NS_PER_S)
#define MOST_WAITS_MS 100
#define MOST_SAVERS 4

static const struct thread_wish ordinary = {.core = THREAD_ANY_CORE};

/* A thread for each file, so that a second trip does not wait for the first to reach the disk.
 * Static, because one that is stuck there outlives everything. */
static struct saver {
    struct thread thread;
    atomic_bool busy;
    struct history *history;
} savers[MOST_SAVERS];

static struct thread watcher;
static struct event stop_news;
static uint32_t stops_before; /* the watcher started */
static uint64_t trips_seen;

static void warn(const char *cause)
{
    log_warning("frames from before the trip were not saved (service.trips): %s", cause);
}

static void save(void *argument)
{
    struct saver *saver = argument;
    /* The guardian's threads are born with its real-time priority. */
    pthread_setschedparam(pthread_self(), SCHED_OTHER, &(struct sched_param){0});
    struct error error;
    if (!history_write(saver->history, &error))
        warn(error.text);
    history_free(saver->history);
    saver->busy = false;
}

static bool hand_over(struct history *history, struct error *error)
{
    for (struct saver *saver = savers; saver < savers + MOST_SAVERS; saver++) {
        if (saver->busy)
            continue;
        thread_join(&saver->thread);
        saver->history = history;
        saver->busy = true;
        if (thread_start(&saver->thread, "saver", ordinary, save, saver, error))
            return true;
        saver->busy = false;
        return false;
    }
    return error_runtime(error, "the disk is still busy with %d earlier trips", MOST_SAVERS);
}

/* NULL if there is nothing to save. */
static struct history *capture(const struct ring *records, const struct ring *pixels,
                               uint64_t trip_record, const char *reason)
{
    if (ring_count(records) == 0)
        return NULL;
    struct history *history = calloc(1, sizeof *history);
    if (!history) {
        warn("out of memory");
        return NULL;
    }
    history->records = ring_hold(records);
    history->trip_record = trip_record;
    snprintf(history->reason, sizeof history->reason, "%s", reason);
    history_capture(history, pixels);
    return history;
}

static void begin_saving(struct history *history, const char *folder, json_t *origin,
                         const struct ring *events)
{
    history->events = event_log_latest(events, HISTORY_MOST_EVENTS);
    snprintf(history->folder, sizeof history->folder, "%s", folder);
    history->origin = origin;
    struct error error;
    if (hand_over(history, &error))
        return;
    warn(error.text);
    history_free(history);
}

/* Returns the count of trips that it saw. */
static uint64_t save_latest_trip(struct service *service)
{
    struct loop_status status;
    loop_status(service->store.loop, &status);
    /* A trip is counted before the frame that caused it reaches the rings. */
    for (int i = 0;
         i < MOST_WAITS_MS && ring_count(loop_records(service->store.loop)) < status.trip_record;
         i++)
        clock_sleep_until(clock_now_ns() + NS_PER_MS);
    const char *reason = *status.fault  ? status.fault
                         : *status.held ? status.held
                                        : "unknown: the state was changed at once";
    struct history *history = capture(loop_records(service->store.loop),
                                      loop_pixels(service->store.loop), status.trip_record, reason);
    /* A new setting may be the trip's cause, and the loop has it before the configuration does. */
    pthread_mutex_lock(&service->store.locks[LOCK_SETTINGS]);
    pthread_mutex_unlock(&service->store.locks[LOCK_SETTINGS]);
    if (history) /* The key is not live, so it needs no lock. */
        begin_saving(history, config_text(service->store.setup->config, "service.trips"),
                     origin_from_service(service, true), event_log_ring());
    return status.trips;
}

static void watch(void *argument)
{
    struct service *service = argument;
    for (bool last = false; !last;) {
        event_wait(&stop_news, stops_before, clock_now_ns() + LOOK_NS);
        last = event_read(&stop_news) != stops_before;
        if (loop_trips(service->store.loop) != trips_seen) {
            events_note_loop(service->store.loop);
            trips_seen = save_latest_trip(service);
        }
    }
}

static void leave_layout(struct service *service)
{
    pthread_mutex_lock(&service->store.config_lock);
    json_t *layout = report_devices(service->store.setup);
    pthread_mutex_unlock(&service->store.config_lock);
    memset(service->watch->layout, 0, sizeof service->watch->layout);
    json_dumpb(layout, service->watch->layout, sizeof service->watch->layout, JSON_COMPACT);
    json_decref(layout);
}

static json_t *origin_of_remains(const struct config *config, const struct watch *left)
{
    json_t *origin = origin_from_config(config);
    json_object_update_new(
        origin, json_loadb(left->layout, strnlen(left->layout, sizeof left->layout), 0, NULL));
    return origin;
}

void history_start(struct service *service)
{
    struct error error;
    leave_layout(service);
    stops_before = event_read(&stop_news);
    if (!thread_start(&watcher, "history", ordinary, watch, service, &error))
        log_warning("the frames before a trip will not be saved: %s", error.text);
}

void history_stop(void)
{
    event_signal(&stop_news);
    thread_join(&watcher);
}

void history_save_remains(const struct instance_lock *instance, const struct config *config,
                          const struct watch *left, const char *reason)
{
    struct error error;
    struct ring *records = ring_open(instance->records_name, &error);
    struct ring *pixels = records ? ring_open(instance->pixels_name, &error) : NULL;
    struct history *history = pixels ? capture(records, pixels, ring_count(records), reason) : NULL;
    struct ring *events = ring_open(instance->events_name, &(struct error){0});
    if (history)
        begin_saving(history, config_text(config, "service.trips"), origin_of_remains(config, left),
                     events);
    ring_close(events);
    if (!pixels)
        warn(error.text);
    ring_close(pixels);
    ring_close(records);
}

void history_wait(void)
{
    int64_t deadline_ns = clock_now_ns() + EXIT_PATIENCE_NS;
    for (struct saver *saver = savers; saver < savers + MOST_SAVERS; saver++) {
        while (saver->busy && clock_now_ns() < deadline_ns)
            clock_sleep_until(clock_now_ns() + NS_PER_MS);
        if (saver->busy)
            warn("the disk was too slow, and the service has to end");
        else
            thread_join(&saver->thread);
    }
}
