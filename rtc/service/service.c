#include "rtc/service/service.h"

#include "base/core/common.h"
#include "base/core/log.h"
#include "base/os/interrupt.h"
#include "base/os/memory.h"
#include "base/telemetry/event_log.h"
#include "rtc/parameters/laws.h"
#include "rtc/parameters/loading.h"
#include "rtc/parameters/sources.h"
#include "rtc/parameters/spec.h"
#include "rtc/service/emergency_park.h"
#include "rtc/service/events.h"
#include "rtc/service/history.h"
#include "rtc/service/mount_records.h"
#include "rtc/service/play.h"
#include "rtc/service/poke.h"
#include "rtc/service/rebuild.h"
#include "rtc/service/report.h"
#include "rtc/service/requests.h"
#include "rtc/service/server.h"
#include "rtc/supervisor/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define WATCH_MS 50 /* between looks for a fault to log */
#define MAX_STOPPERS 16

/* Static, because clients' threads may still run after service_run(). */
static struct service service = {.reopening = PTHREAD_MUTEX_INITIALIZER};
static struct error last_words; /* of a service that gave up */
static atomic_int stop_bell;    /* an eventfd */
static atomic_int stopper_count;
static int stoppers[MAX_STOPPERS]; /* connections that wait for the end */

bool service_stop(int connection, struct error *error)
{
    /* Parked from here, the main thread serves others meanwhile. It asks again for the outcome. */
    loop_request(service.store.loop, LOOP_STOP, error);
    event_log_add(LOG_LEVEL_INFO, "state", events_client(connection), "the service is stopping");
    eventfd_write(stop_bell, 1);
    int place = atomic_fetch_add(&stopper_count, 1);
    if (place >= MAX_STOPPERS || (stoppers[place] = fcntl(connection, F_DUPFD_CLOEXEC, 0)) < 0)
        return error_runtime(error, "the service is stopping");
    return true;
}

void service_give_up(const struct error *cause)
{
    last_words = *cause;
    last_words.kind = ERROR_RUNTIME;
    service.store.closed = true;
    eventfd_write(stop_bell, 1);
}

static bool make_stop_bell(struct error *error)
{
    stop_bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return stop_bell >= 0 || error_runtime(error, "cannot make an eventfd: %s", strerror(errno));
}

static json_t *answer(int connection, const json_t *request, struct error *error)
{
    return requests_answer(&service, connection, request, error);
}

static void farewell(int connection)
{
    struct error unused;
    if (!store_enter(&service.store, &unused))
        return;
    poke_end(&service.store, connection);
    play_end(&service, connection);
    store_leave(&service.store);
}

static bool open_devices(const struct loop_process *process, struct error *error)
{
    if (!emergency_park_leftover(process->handover, &process->instance, error))
        return false;
    handover_clear(process->handover);
    sources_note_text(service.store.setup->config, "service.socket",
                      service.instance.address.sun_path);
    for (int i = 0; i < process->lock_count; i++)
        service.store.setup->devices.mirrors[i].lock = process->mirror_locks[i];
    return setup_open(service.store.setup, error) &&
           mount_records_open(&service.mount_records, service.store.setup, &service.instance,
                              error);
}

static bool hand_over(const struct loop_process *process, struct error *error)
{
    const struct setup *setup = service.store.setup;
    struct plan *plan = &process->handover->plan;
    plan->limits = setup->geometry.limits;
    for (int i = 0; i < setup->devices.mirror_count; i++)
        plan->mirrors[i] = setup->devices.mirrors[i].open->mirror_config;
    return loop_process_hand_over(process, error);
}

void service_lock_memory(struct service *locker)
{
    bool warned = locker->memory_errno;
    locker->memory_wanted = config_switch(locker->store.setup->config, "realtime.lock_memory");
    locker->memory_errno = locker->memory_wanted ? memory_lock() : 0;
    if (locker->memory_errno && !warned)
        log_warning("the memory was not locked (%s); raise `ulimit -l`",
                    strerror(locker->memory_errno));
}

struct loop_spec service_loop_spec(const struct service *owner, const struct setup *setup)
{
    struct loop_spec spec = setup_loop_spec(setup);
    spec.records_name = owner->instance.records_name;
    spec.pixels_name = owner->instance.pixels_name;
    spec.engine.consumes_matrices = true;
    spec.watch = owner->watch;
    spec.mount_records = owner->mount_records;
    spec.ring_group = owner->instance.group;
    spec.shapes[LOOP_POKE] = owner->store.poker >= 0 ? owner->store.poke : NULL;
    return spec;
}

static bool start_loop(struct error *error)
{
    struct loop_spec spec = service_loop_spec(&service, service.store.setup);
    service.store.loop = loop_create(&spec, error);
    if (!service.store.loop)
        return false;
    setup_free_consumed(service.store.setup);
    service_lock_memory(&service);
    const struct engine_info *engine = loop_engine(service.store.loop);
    log_info("engine %s (%s)", engine->choice, engine->device);
    return true;
}

static bool start(struct config *config, const struct loop_process *process, struct error *error)
{
    service.instance = process->instance;
    service.watch = &process->handover->watch;
    service.guardian = getppid();
    store_init(&service.store);
    service.store.rebuild = rebuild_loop;
    service.store.owner = &service;
    service.store.check = supervisor_check;
    laws_spare_cores(config);
    supervisor_note_helpers();
    if (!event_log_start(service.instance.events_name, service.instance.group, error)) {
        config_free(config);
        return false;
    }
    return (service.store.setup = setup_begin(config, error)) &&
           (supervisor_check(config, error) || config_blame(config, "supervisor.tasks", error)) &&
           make_stop_bell(error) && open_devices(process, error) && start_loop(error) &&
           hand_over(process, error) &&
           supervisor_start(&service.store, report_status(&service), error) &&
           instance_lock_listen(&service.instance, error);
}

/* Neither a log that nobody reads nor new boxes may keep clients unaccepted. */
static void log_changes(void)
{
    if (store_try_enter(&service.store)) {
        events_note_loop(service.store.loop);
        store_leave(&service.store);
    }
    event_log_try_print();
}

/* At a user's last logout systemd removes their runtime folder, and their files in /dev/shm. */
static void restore_names(void)
{
    if (!instance_lock_restore(&service.instance) || !store_try_enter(&service.store))
        return;
    ring_restore_name(loop_records(service.store.loop));
    ring_restore_name(loop_pixels(service.store.loop));
    devices_restore_names(&service.store.setup->devices);
    ring_restore_name(event_log_ring());
    store_leave(&service.store);
}

/* Returns whether it ended for the loss of its guardian. */
static bool serve(const struct loop_process *process)
{
    static const struct server_handlers handlers = {answer, farewell};
    const struct geometry *geometry = &service.store.setup->geometry;
    log_info("idle, with %d x %d pixels, %d slopes and %d actuators; listening at %s",
             geometry->width, geometry->height, geometry->slopes, geometry->actuators,
             service.instance.address.sun_path);
    for (;;) {
        struct pollfd wanted[] = {{.fd = stop_bell, .events = POLLIN},
                                  {.fd = service.instance.listener, .events = POLLIN},
                                  {.fd = process->link, .events = POLLIN}};
        poll(wanted, COUNT_OF(wanted), WATCH_MS);
        log_changes();
        bool signalled = interrupt_came();
        if (signalled)
            event_log_add(LOG_LEVEL_INFO, "state", "a signal", "the service is stopping");
        if (wanted[0].revents || wanted[2].revents || signalled)
            return wanted[2].revents;
        if (wanted[1].revents)
            server_accept(service.instance.listener, &handlers);
        restore_names();
    }
}

static bool stop_loop(struct loop_status *last, struct error *error)
{
    if (!store_enter(&service.store, error)) {
        *error = last_words;
        return false;
    }
    bool parked = loop_request(service.store.loop, LOOP_STOP, error);
    loop_status(service.store.loop, last);
    store_leave(&service.store);
    return parked;
}

static void answer_stoppers(enum state state, const struct error *failure)
{
    for (int i = 0; i < LESSER(stopper_count, MAX_STOPPERS); i++) {
        json_t *fields = failure ? NULL : json_pack("{ss}", "state", state_name(state));
        server_reply(stoppers[i], fields, failure);
        close(stoppers[i]);
    }
}

static void release(const struct loop_process *process, bool mirror_safe)
{
    loop_process_unlock(process);
    instance_lock_sweep(&service.instance, mirror_safe);
    instance_lock_release(&service.instance);
    loop_process_tell(process, PHASE_RELEASED);
}

bool service_run(struct config *config, const struct loop_process *process, struct error *error)
{
    struct loop_status last = {0};
    bool started = start(config, process, error), orphaned = false, parked = false;
    if (started) {
        history_start(&service);
        loop_process_tell(process, PHASE_SERVING);
        orphaned = serve(process);
        loop_process_tell(process, PHASE_PARKING);
        parked = stop_loop(&last, error);
    }
    loop_process_tell(process, PHASE_CLOSING);
    supervisor_stop();
    history_stop();
    store_close(&service.store);
    loop_destroy(service.store.loop);
    setup_free(service.store.setup);
    if (parked || !started) /* otherwise the guardian tries, with the driver opened afresh */
        release(process, parked || !handover_driven(process->handover));
    event_log_try_print();
    const char *outcome = last.commands ? "is parked" : "was never driven";
    if (parked && orphaned)
        error_runtime(error, "the guardian has gone, so the loop ends; the mirror %s", outcome);
    else if (parked)
        log_info("stopped; the mirror %s", outcome);
    answer_stoppers(last.state, parked ? NULL : error);
    history_wait();
    return parked && !orphaned;
}
