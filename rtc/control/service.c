#include "rtc/control/service.h"

#include "base/common.h"
#include "base/log.h"
#include "base/memory.h"
#include "rtc/control/history.h"
#include "rtc/control/live.h"
#include "rtc/control/requests.h"
#include "rtc/control/server.h"
#include "rtc/control/sources.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define WATCH_MS 50 /* between looks for a fault to log */
#define MAX_STOPPERS 16

/* Static, because the signal handler and clients' threads may still run after rtc_run(). */
static struct service service = {.config_lock = PTHREAD_MUTEX_INITIALIZER, .poker = -1};
static pthread_rwlock_t door = PTHREAD_RWLOCK_INITIALIZER;
static atomic_bool door_closed;
static atomic_int stop_bell; /* an eventfd */
static atomic_int stopper_count;
static int stoppers[MAX_STOPPERS]; /* connections that wait for the end */

bool service_enter(struct error *error)
{
    /* Looking first keeps a stream of newcomers from holding the door open. */
    if (!atomic_load(&door_closed)) {
        pthread_rwlock_rdlock(&door);
        if (!atomic_load(&door_closed))
            return true;
        service_leave();
    }
    return error_runtime(error, "the service is stopping");
}

void service_leave(void)
{
    pthread_rwlock_unlock(&door);
}

/* Returns once every client has left. */
static void close_door(void)
{
    atomic_store(&door_closed, true);
    pthread_rwlock_wrlock(&door);
    pthread_rwlock_unlock(&door);
}

static void ring_stop_bell(int signal_number)
{
    (void)signal_number;
    int interrupted = errno;
    eventfd_write(stop_bell, 1); // NOLINT(bugprone-signal-handler): it is only a write()
    errno = interrupted;
}

bool service_stop(int connection, struct error *error)
{
    /* Parked from here, the main thread serves others meanwhile. It asks again for the outcome. */
    loop_request(service.loop, LOOP_STOP, error);
    ring_stop_bell(0);
    int place = atomic_fetch_add(&stopper_count, 1);
    if (place >= MAX_STOPPERS || (stoppers[place] = dup(connection)) < 0)
        return error_runtime(error, "the service is stopping");
    return true;
}

/* A handler rather than a mask: libraries start threads before main(), and any may get a signal. */
static bool catch_signals(struct error *error)
{
    stop_bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (stop_bell < 0)
        return error_runtime(error, "cannot make an eventfd: %s", strerror(errno));
    struct sigaction action = {.sa_handler = ring_stop_bell, .sa_flags = SA_RESTART}, hangup;
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGHUP, NULL, &hangup);
    if (hangup.sa_handler != SIG_IGN) /* as under nohup */
        sigaction(SIGHUP, &action, NULL);
    signal(SIGPIPE, SIG_IGN); /* a log that nobody reads must not end the loop unparked */
    return true;
}

static json_t *answer(int connection, const json_t *request, struct error *error)
{
    return requests_answer(&service, connection, request, error);
}

static void farewell(int connection)
{
    struct error unused;
    if (!service_enter(&unused))
        return;
    live_end_poke(&service, connection);
    service_leave();
}

static bool take_claim(struct error *error)
{
    struct config *config = service.setup->config;
    gid_t group;
    if (!claim_find_group(config_text(config, "service.group"), &group, error))
        return config_blame(config, "service.group", error);
    if (!claim_take(&service.claim, config_text(config, "service.socket"), group, error))
        return config_blame(config, "service.socket", error);
    sources_note_text(config, "service.socket", service.claim.address.sun_path);
    return true;
}

static void lock_memory(void)
{
    service.memory_wanted = config_switch(service.setup->config, "realtime.lock_memory");
    service.memory_errno = service.memory_wanted ? memory_lock() : 0;
    if (service.memory_errno)
        log_warning("the memory was not locked (%s); raise `ulimit -l`",
                    strerror(service.memory_errno));
}

static bool start_loop(struct error *error)
{
    struct loop_spec spec = setup_loop_spec(service.setup);
    spec.records_name = service.claim.records_name;
    spec.pixels_name = service.claim.pixels_name;
    spec.engine.consumes_matrices = true;
    spec.ring_group = service.claim.group;
    service.loop = loop_create(&spec, error);
    if (!service.loop)
        return false;
    array_free(&service.setup->arrays[ROLE_MATRIX]);
    lock_memory();
    const struct engine_info *engine = loop_engine(service.loop);
    log_info("engine %s (%s)", engine->choice, engine->device);
    return true;
}

static bool start(const struct rtc_options *options, struct error *error)
{
    service.claim.lock = service.claim.listener = -1;
    for (int i = 0; i < TURNS; i++)
        pthread_mutex_init(&service.turns[i], NULL);
    /* Signals are caught before the first file is made, so that none is left behind. */
    return (service.setup = setup_read(options, error)) && catch_signals(error) &&
           take_claim(error) && setup_open(service.setup, error) && start_loop(error) &&
           claim_listen(&service.claim, error);
}

static void log_new_fault(struct loop_status *last)
{
    struct loop_status status;
    loop_status(service.loop, &status);
    if (*status.fault && strcmp(status.fault, last->fault) != 0)
        log_error("fault: %s", status.fault);
    if (*status.held && status.trips != last->trips)
        log_warning("on hold: %s", status.held);
    *last = status;
}

static void serve(void)
{
    static const struct server_handlers handlers = {answer, farewell};
    const struct geometry *geometry = &service.setup->geometry;
    log_info("idle, with %d x %d pixels, %d slopes and %d actuators; listening at %s",
             geometry->width, geometry->height, geometry->slopes, geometry->actuators,
             service.claim.address.sun_path);
    struct loop_status last = {0};
    for (bool stopping = false; !stopping;) {
        struct pollfd wanted[] = {{.fd = stop_bell, .events = POLLIN},
                                  {.fd = service.claim.listener, .events = POLLIN}};
        poll(wanted, COUNT_OF(wanted), WATCH_MS);
        log_new_fault(&last);
        stopping = wanted[0].revents;
        if (wanted[1].revents && !stopping)
            server_accept(service.claim.listener, &handlers);
    }
}

static void answer_stoppers(enum state state, const struct error *failure)
{
    for (int i = 0; i < LESSER(stopper_count, MAX_STOPPERS); i++) {
        json_t *fields = failure ? NULL : json_pack("{ss}", "state", state_name(state));
        server_reply(stoppers[i], fields, failure);
        close(stoppers[i]);
    }
}

bool rtc_run(const struct rtc_options *options, struct error *error)
{
    struct loop_status last = {0};
    bool done = start(options, error);
    if (done) {
        history_start(&service);
        serve();
        done = loop_request(service.loop, LOOP_STOP, error);
        loop_status(service.loop, &last);
    }
    history_stop();
    close_door();
    loop_destroy(service.loop);
    setup_free(service.setup);
    claim_release(&service.claim);
    if (done)
        log_info("stopped; the mirror %s", last.commands ? "is parked" : "was never driven");
    answer_stoppers(last.state, done ? NULL : error);
    history_wait();
    return done;
}
