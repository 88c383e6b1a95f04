#include "tools/record/source.h"

#include "base/core/common.h"
#include "base/os/affinity.h"
#include "base/os/clock.h"
#include "base/os/interrupt.h"
#include "base/telemetry/event_log.h"

#include <inttypes.h>
#include <unistd.h>

#define PROGRESS_NS (200 * NS_PER_MS)
#define LOOK_NS (20 * NS_PER_MS)    /* for events, while no frame comes */
#define PATIENCE_NS (60 * NS_PER_S) /* with which a signal ends the wait for a reply, too */

json_t *record_ask_origin(struct client *client, const json_t *status, bool task_arrays,
                          struct error *error)
{
    json_t *origin = client_request(
        client, json_pack("{sssb}", "command", "configuration", "task_arrays", task_arrays), error);
    json_object_set_new(origin, "generation", json_copy(json_object_get(status, "generation")));
    return origin;
}

struct recording_spec record_spec(struct ring_geometry size, int pixels_every, const json_t *origin)
{
    return (struct recording_spec){.geometry = size,
                                   .pixels = pixels_every > 1 ? RECORDING_SOME_PIXELS
                                             : pixels_every   ? RECORDING_ALL_PIXELS
                                                              : RECORDING_NO_PIXELS,
                                   .pixels_every = pixels_every,
                                   .layout = origin,
                                   .configuration = json_member_text(origin, "configuration"),
                                   .calibration = json_member_text(origin, "set"),
                                   .generation = json_member_number(origin, "generation")};
}

static bool attach(struct record_source *source, struct client *client, const json_t *status,
                   bool task_arrays, struct error *error)
{
    const char *events = json_member_text(json_object_get(status, "rings"), "events");
    if ((*events && !(source->events = ring_open(events, error))) ||
        !(source->reader = telemetry_reader_open(client, status, error)))
        return false;
    source->last_event = source->events ? ring_count(source->events) : 0;
    affinity_leave_cores(status);
    return (source->origin = record_ask_origin(client, status, task_arrays, error));
}

bool record_source_open(struct record_source *source, const char *socket_path, bool task_arrays,
                        struct error *error)
{
    *source = (struct record_source){0};
    struct client *client = client_connect_timed(socket_path, PATIENCE_NS, error);
    if (!client)
        return false;
    json_t *status = client_command(client, "status", error);
    bool ready = status && attach(source, client, status, task_arrays, error);
    json_decref(status);
    client_close(client);
    return ready;
}

void record_source_close(struct record_source *source)
{
    telemetry_reader_close(source->reader);
    ring_close(source->events);
    json_decref(source->origin);
    *source = (struct record_source){0};
}

static double fraction_done(const struct record_plan *plan)
{
    double seconds = (double)(clock_now_ns() - plan->start_ns) / NS_PER_S;
    return GREATER(plan->frames ? (double)plan->taken / plan->frames : 0,
                   plan->seconds ? seconds / plan->seconds : 0);
}

bool record_plan_is_met(const struct record_plan *plan)
{
    return fraction_done(plan) >= 1;
}

static void show_progress(const struct record_plan *plan, bool on_terminal)
{
    if (plan->json_progress)
        fprintf(stderr, "{\"step\": \"record\", \"fraction\": %.3f}\n", fraction_done(plan));
    else if (on_terminal && plan->frames)
        fprintf(stderr, "\rrecording: %" PRIu64 " of %d frames", plan->taken, plan->frames);
    else if (on_terminal)
        fprintf(stderr, "\rrecording: %" PRIu64 " frames", plan->taken);
}

static void pass_events(struct record_source *source, struct record_queue *queue, record_note *take)
{
    if (!source->events || ring_count(source->events) == source->last_event)
        return;
    json_t *events = event_log_read(source->events, &source->last_event);
    record_queue_note(queue, take, events);
}

static bool pass_frame(struct record_source *source, struct record_plan *plan,
                       struct record_queue *queue, struct error *error)
{
    if (plan->endures && !interrupt_came() && !telemetry_reader_wait(source->reader, LOOK_NS))
        return record_queue_check(queue, error);
    uint64_t index;
    const struct telemetry_record *record =
        telemetry_reader_next_record(source->reader, &index, error);
    if (!record)
        return false;
    bool wanted = plan->pixels_every && index % plan->pixels_every == 0;
    struct telemetry_pixels *pixels =
        wanted ? telemetry_reader_copy_pixels(source->reader, index) : NULL;
    if (wanted && !pixels && plan->taken == 0)
        return true; /* the first frame's pixels give the file their type */
    if (!record_queue_add(queue, index, record, pixels, error))
        return false;
    plan->taken++;
    return true;
}

bool record_source_read(struct record_source *source, struct record_plan *plan,
                        struct record_queue *queue, record_note *take_event, struct error *error)
{
    bool going = true, on_terminal = !plan->json_progress && isatty(STDERR_FILENO);
    for (int64_t progress_ns = 0; going && !record_plan_is_met(plan);) {
        if (clock_now_ns() > progress_ns) {
            show_progress(plan, on_terminal);
            progress_ns = clock_now_ns() + PROGRESS_NS;
        }
        going = pass_frame(source, plan, queue, error);
        pass_events(source, queue, take_event);
    }
    if (on_terminal)
        fputs("\r\033[Kfinishing the file\n", stderr);
    return going;
}
