/* One thread is both camera and mirror, so one clock times both ends and one core is enough. */
#include "bench/outside.h"

#include "base/os/memory.h"
#include "bench/measure.h"
#include "bench/outside/service.h"
#include "bench/temporary.h"

#include <math.h>
#include <stdlib.h>

#define POLL_NS (20 * NS_PER_US)    /* for a command, on a core that is shared */
#define PATIENCE_NS (10 * NS_PER_S) /* for the last */
#define HIGHEST_GAIN 0.5F           /* that the service takes without a word on stability */

struct run {
    struct link link;
    struct take take;
    bool spins;
    int64_t *sent_ns;
    uint64_t last_answered;
};

/* Takes commands until that moment, or until frame `wanted` is answered. */
static void listen_until(struct run *run, int64_t end_ns, uint64_t wanted)
{
    for (int64_t now_ns = 0; now_ns < end_ns && run->last_answered != wanted;) {
        uint64_t number = link_receive(&run->link);
        now_ns = clock_now_ns();
        if (number - 1 < schedule_total(&run->take.schedule)) {
            take_note_command(&run->take, number, run->link.command, now_ns);
            run->take.latency_us[number - 1] =
                (float)(now_ns - run->sent_ns[number - 1]) / NS_PER_US;
            run->last_answered = number;
        } else if (!run->spins) {
            clock_sleep_until(LESSER(now_ns + POLL_NS, end_ns));
        }
    }
}

static void play(void *argument)
{
    struct run *run = argument;
    struct schedule *schedule = &run->take.schedule;
    size_t total = schedule_total(schedule);
    int rows = run->link.workload->raw_height, strips = schedule->strips;
    schedule->start_ns = clock_now_ns() + NS_PER_MS;
    for (size_t frame = 0; frame < total; frame++) {
        if (take_frame_waits(&run->take, frame))
            listen_until(run, clock_now_ns() + PATIENCE_NS, frame);
        frame = take_catch_up(&run->take, frame, clock_now_ns());
        for (int strip = 0; strip < strips; strip++) {
            int first = rows * strip / strips, end = rows * (strip + 1) / strips;
            listen_until(run, schedule_strip_ns(schedule, frame, strip), total);
            link_write(&run->link, frame + 1, first, end);
            run->sent_ns[frame] = link_send(&run->link, frame + 1, first, end);
        }
    }
    listen_until(run, clock_now_ns() + PATIENCE_NS, total);
}

static bool time_service(const struct plan *plan, const struct workload *workload, struct run *run,
                         struct outside_row *row, struct error *error)
{
    struct loop_spec wishes = measure_loop_spec(plan, workload, row->inside->variant);
    struct thread_wish wish =
        cores_sender_wish(&plan->cores, CORE_OUTPUT + row->inside->variant.threads);
    wishes.ingest.shared |= wish.shared;
    struct outside_service service = {0};
    if (!temporary_open(error))
        return false;
    run->spins = row->spins = !wish.shared;
    bool done = link_open(&run->link, row->driver, workload, error) &&
                outside_service_start(&service, &wishes, &run->link, error) &&
                link_attach(&run->link, error) && cores_run_one(wish, play, run, error) &&
                outside_service_ask(&service, &row->own_p50_us, error);
    outside_service_stop(&service);
    link_close(&run->link);
    temporary_close();
    return done;
}

static bool measure_row(const struct plan *plan, const struct workload *workload,
                        struct outside_row *row, struct error *error)
{
    size_t total = schedule_total(&row->inside->schedule);
    struct run run = {.sent_ns = memory_zeroed(total, sizeof *run.sent_ns)};
    bool done = take_allocate(&run.take, total, workload_actuators(workload), error) &&
                (run.sent_ns || error_no_memory(error));
    run.take.schedule = row->inside->schedule;
    run.take.first_number = 1;
    done = done && time_service(plan, workload, &run, row, error) &&
           measure_and_check(plan, workload, &run.take, row->inside->variant.precision,
                             &row->outcome, error);
    take_free(&run.take);
    free(run.sent_ns);
    return done;
}

bool outside_measure(const struct plan *plan, const struct workload *workload,
                     struct section *section, struct error *error)
{
    if (plan->drivers.count == 0)
        return true;
    struct workload gentle = *workload; /* it owns nothing */
    gentle.spec.settings.gain = fminf(gentle.spec.settings.gain, HIGHEST_GAIN);
    section->outside =
        calloc((size_t)plan->drivers.count * section->row_count, sizeof *section->outside);
    if (!section->outside)
        return error_no_memory(error);
    for (int i = 0; i < plan->drivers.count * section->row_count; i++) {
        struct outside_row *row = &section->outside[section->outside_count++];
        row->driver = plan->drivers.items[i / section->row_count];
        row->inside = &section->rows[i % section->row_count];
        const char *driver = plan_driver_names[row->driver];
        measure_progress("%s, through %s", section->title, driver);
        if (!measure_row(plan, &gentle, row, error))
            return error_prefix(error, "%s, %s, through %s: ", section->title,
                                variant_label(row->inside->variant).text, driver);
    }
    return true;
}
