#include "tools/record/night.h"

#include "base/os/clock.h"
#include "base/os/event.h"
#include "base/os/interrupt.h"
#include "base/os/thread.h"
#include "base/telemetry/event_log.h"

#define ASK_NS (500 * NS_PER_MS)
#define RETRY_NS (100 * NS_PER_MS)
#define PATIENCE_NS (2 * NS_PER_S)

/* Asks for what no ring has. It has a thread, since the service may be slow to answer. */
struct asker {
    const char *socket_path;
    struct record_queue *queue;
    json_t *geometry; /* the hash of the boxes that are being recorded */
    double generation;
    struct client *client;
    struct event stop;
    struct thread thread;
};

static bool follow_status(struct asker *asker, const json_t *status)
{
    json_t *sky = json_deep_copy(json_object_get(status, "sky"));
    json_object_set_new(sky, "time", json_real(clock_unix_s(clock_now_ns())));
    record_queue_note(asker->queue, record_folder_sky, sky);
    double generation = json_member_number(status, "generation");
    if (generation == asker->generation)
        return true;
    json_t *origin = record_ask_origin(asker->client, status, false, &(struct error){0});
    if (!origin)
        return false;
    asker->generation = generation;
    if (json_equal(json_object_get(origin, "geometry"), asker->geometry))
        record_queue_note(asker->queue, record_folder_origin, origin);
    else
        json_decref(origin);
    return true;
}

static void ask(struct asker *asker)
{
    struct error unused;
    if (!asker->client)
        asker->client = client_connect_timed(asker->socket_path, PATIENCE_NS, &unused);
    json_t *status = asker->client ? client_command(asker->client, "status", &unused) : NULL;
    if (!status || !follow_status(asker, status)) {
        client_close(asker->client);
        asker->client = NULL;
    }
    json_decref(status);
}

static void keep_asking(void *argument)
{
    struct asker *asker = argument;
    for (; event_read(&asker->stop) == 0; event_wait(&asker->stop, 0, clock_now_ns() + ASK_NS))
        ask(asker);
    client_close(asker->client);
}

static void note_own_event(struct record_queue *queue, enum log_level level, const char *text)
{
    record_queue_note(
        queue, record_folder_events,
        json_pack("[o]", event_json(0, clock_unix_s(clock_now_ns()), level, "recorder", "", text)));
}

/* What the service logged while nobody recorded is part of the night too. */
static void rewind_events(struct record_source *source, double newest_s)
{
    json_t *events = event_log_latest(source->events, EVENT_LOG_CAPACITY);
    source->last_event = 0;
    for (size_t i = 0; i < json_array_size(events); i++)
        if (json_member_number(json_array_get(events, i), "time") == newest_s)
            source->last_event = json_member_number(json_array_get(events, i), "number");
    json_decref(events);
}

static bool is_over(const struct record_plan *plan)
{
    return interrupt_came() || record_plan_is_met(plan);
}

static void read_run(struct record_source *source, struct record_plan *plan,
                     struct record_queue *queue)
{
    struct error end;
    note_own_event(queue, LOG_LEVEL_INFO, "recording begins");
    if (record_source_read(source, plan, queue, record_folder_events, &end) || is_over(plan)) {
        note_own_event(queue, LOG_LEVEL_INFO, "recording ends");
    } else if (record_queue_check(queue, &(struct error){0})) {
        note_own_event(queue, LOG_LEVEL_WARNING, end.text);
        log_warning("%s; recording goes on when it is ready", end.text);
    }
}

static bool record_run(struct record_folder *folder, struct record_source *source,
                       const char *socket_path, struct record_plan *plan, struct error *error)
{
    struct ring_geometry size = telemetry_reader_geometry(source->reader);
    struct asker asker = {socket_path, .geometry = json_object_get(source->origin, "geometry"),
                          .generation = json_member_number(source->origin, "generation")};
    rewind_events(source, record_folder_newest_event_s(folder));
    asker.queue = record_queue_start(record_folder_begin(folder, size, source->origin), size,
                                     record_usual_limits, error);
    if (!asker.queue)
        return false;
    bool started =
        thread_start(&asker.thread, "asker", (struct thread_wish){.core = THREAD_ANY_CORE},
                     keep_asking, &asker, error);
    if (started)
        read_run(source, plan, asker.queue);
    event_signal(&asker.stop);
    thread_join(&asker.thread);
    bool written = record_queue_finish(asker.queue, error);
    return record_folder_end(folder, written ? error : &(struct error){0}) && written && started;
}

/* From its very first frame, if the ring still has that. */
static bool await_service(struct record_source *source, const char *socket_path,
                          const struct record_plan *plan)
{
    for (; !is_over(plan); clock_sleep_until(clock_now_ns() + RETRY_NS)) {
        record_source_close(source);
        if (record_source_open(source, socket_path, false, &(struct error){0}) &&
            !telemetry_reader_has_ended(source->reader)) {
            telemetry_reader_seek(source->reader, 0);
            log_info("recording again");
            return true;
        }
    }
    return false;
}

bool record_night(struct record_folder *folder, struct record_source *source,
                  const char *socket_path, struct record_plan *plan, struct error *error)
{
    do {
        if (!record_run(folder, source, socket_path, plan, error))
            return false;
    } while (await_service(source, socket_path, plan));
    return true;
}
