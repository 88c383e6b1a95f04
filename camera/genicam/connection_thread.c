#include "camera/genicam/connection_thread.h"

#include "base/core/log.h"
#include "base/os/clock.h"
#include "base/os/plugin.h"
#include "base/os/thread.h"
#include "camera/genicam/configure.h"
#include "camera/genicam/live.h"

#include <math.h>
#include <string.h>

#define PROBE_NS (200 * NS_PER_MS) /* between looks at the camera, and between attempts */
#define CLAIM_S 15                 /* a camera gives a silent controller about 3 s */
#define SET_S 2
#define STOP_NS NS_PER_S
#define SPARE_PADDING 256 /* bytes a row, beyond the size that the camera gives for a frame */
#define MOST_PAYLOAD_BYTES (256 << 20)

enum errand_state { ERRAND_NONE, ERRAND_ASKED, ERRAND_BEGUN, ERRAND_DONE };

struct connection_thread {
    struct thread thread;
    connection_reacher *reach;
    struct genicam_settings settings; /* the thread's own, like the connection */
    struct connection connection;
    struct intake *intake;
    _Atomic int64_t asked_ns; /* when the question that is still open was put, or 0 */

    pthread_mutex_t lock; /* for all that follows */
    pthread_cond_t changed;
    struct connection_thread_view view;
    bool quit, ended, orphaned;
    struct aortc_error start_error;
    struct {
        enum errand_state state;
        enum genicam_key key;
        double number;
        int status;
        struct aortc_error error;
    } errand;
};

/* With the lock. False at the deadline. */
static bool await_change(struct connection_thread *thread, int64_t deadline_ns)
{
    struct timespec deadline = clock_timespec(deadline_ns);
    return pthread_cond_timedwait(&thread->changed, &thread->lock, &deadline) == 0;
}

static void announce_and_unlock(struct connection_thread *thread)
{
    pthread_cond_broadcast(&thread->changed);
    pthread_mutex_unlock(&thread->lock);
}

/* Rests until the next look, or until there is an errand to run. False if it is time to go. */
static bool rest(struct connection_thread *thread)
{
    int64_t deadline_ns = clock_now_ns() + PROBE_NS;
    pthread_mutex_lock(&thread->lock);
    while (!thread->quit && !(thread->view.connected && thread->errand.state == ERRAND_ASKED) &&
           await_change(thread, deadline_ns))
        continue;
    bool stays = !thread->quit;
    pthread_mutex_unlock(&thread->lock);
    return stays;
}

static void note_failure(struct connection_thread *thread, const char *text)
{
    pthread_mutex_lock(&thread->lock);
    thread->view.connected = false;
    snprintf(thread->view.failure, sizeof thread->view.failure, "%s", text);
    announce_and_unlock(thread);
}

static int claim(struct connection_thread *thread, struct aortc_error *error)
{
    struct genicam_settings *settings = &thread->settings;
    int64_t deadline_ns = clock_now_ns() + CLAIM_S * NS_PER_S;
    enum connection_standing standing = thread->reach(&thread->connection, settings, error);
    if (standing == CONNECTION_NOT_OURS)
        log_info("camera %s: another program holds it, or a crashed one did; waiting",
                 settings->address);
    while (standing == CONNECTION_NOT_OURS && clock_now_ns() < deadline_ns && rest(thread))
        standing = thread->reach(&thread->connection, settings, error);
    if (standing == CONNECTION_NOT_OURS)
        return plugin_error(
            error, GENICAM_ADDRESS,
            "the camera %s is held by another program; close that, on whichever host it runs",
            settings->address);
    return standing == CONNECTION_OURS ? 0 : plugin_failed();
}

/* What was left to the camera is from now on asked of it, since the host relies on it. */
static int create_intake(struct connection_thread *thread, struct aortc_error *error)
{
    const struct accepted *accepted = &thread->connection.accepted;
    struct genicam_settings *settings = &thread->settings;
    struct wire_layout padded = settings->layout = accepted->layout;
    settings->numbers[GENICAM_OFFSET_X] = accepted->numbers[GENICAM_OFFSET_X];
    settings->numbers[GENICAM_OFFSET_Y] = accepted->numbers[GENICAM_OFFSET_Y];
    if (isnan(settings->numbers[GENICAM_BINNING]) && accepted->evenly_binned)
        settings->numbers[GENICAM_BINNING] = accepted->numbers[GENICAM_BINNING];
    padded.padding = SPARE_PADDING;
    size_t room = GREATER(LESSER(accepted->payload_bytes, MOST_PAYLOAD_BYTES), wire_bytes(&padded));
    const struct receiver *receiver = thread->connection.receiver;
    struct intake *intake = thread->intake =
        receiver->create(&thread->connection, ROUND_UP(room, CACHE_LINE));
    if (!intake)
        return plugin_error(error, PLUGIN_NO_KEY, "out of memory, or of sockets");
    intake->receiver = receiver;
    intake->layout = accepted->layout;
    bool given = settings->byte_order != BYTE_ORDER_AUTO,
         wide = accepted->layout.format->bits == 16;
    intake->judges_order = wide && !given;
    intake->big_endian =
        wide && (given ? settings->byte_order == BYTE_ORDER_BIG : accepted->layout.big_endian);
    return 0;
}

static void log_settings(const struct connection_thread *thread, const char *occasion)
{
    const struct accepted *accepted = &thread->connection.accepted;
    const struct genicam_settings *settings = &thread->settings;
    char text[sizeof(struct aortc_note)];
    accepted_describe(accepted, text, sizeof text);
    log_info("camera %s: %s %s: %s", settings->address, occasion, accepted->identity, text);
    for (int key = GENICAM_EXPOSURE; key <= GENICAM_PACKET_SIZE; key++) {
        double asked = settings->numbers[key], got = accepted->numbers[key];
        if (key != GENICAM_TRIGGER && fabs(got - asked) > 0.01 * asked)
            log_warning("camera %s: %s is %g, not the %g that was asked for", settings->address,
                        aravis_keys[key].name, got, asked);
    }
}

/* A camera that cannot have them is still better than none, and the loop does not close by itself.
 */
static void restore_live_keys(struct connection_thread *thread)
{
    struct connection *connection = &thread->connection;
    struct aortc_error error = {.key = PLUGIN_NO_KEY};
    if (live_restore(connection->camera, thread->settings.numbers, &thread->view.accepted,
                     &connection->accepted, &error))
        log_warning("camera %s: its exposure, gain or rate is not what it was: %s",
                    thread->settings.address, error.text);
}

static int connect_camera(struct connection_thread *thread, struct aortc_error *error)
{
    struct connection *connection = &thread->connection;
    bool again = thread->intake;
    if (claim(thread, error) || configure_camera(connection, &thread->settings, error) ||
        (!again && create_intake(thread, error)))
        return plugin_failed();
    if (again)
        restore_live_keys(thread);
    if (connection_stream(connection, thread->intake, error))
        return plugin_failed();
    log_settings(thread, again ? "connected again to" : "connected to");
    thread->intake->session++;
    pthread_mutex_lock(&thread->lock);
    thread->view.accepted = connection->accepted;
    memcpy(thread->view.name, thread->settings.address, sizeof thread->view.name);
    thread->view.connected = true;
    thread->view.reconnections += again;
    announce_and_unlock(thread);
    return 0;
}

/* If the asker has given up and said so, the old value goes back. */
static void run_errand(struct connection_thread *thread)
{
    pthread_mutex_lock(&thread->lock);
    bool asked = thread->errand.state == ERRAND_ASKED;
    enum genicam_key key = thread->errand.key;
    double number = thread->errand.number;
    if (asked)
        thread->errand.state = ERRAND_BEGUN;
    pthread_mutex_unlock(&thread->lock);
    if (!asked)
        return;
    struct connection *connection = &thread->connection;
    struct aortc_error error = {.key = PLUGIN_NO_KEY};
    double before = connection->accepted.numbers[key];
    int status = live_change(connection->camera, key, number, &connection->accepted, &error);

    pthread_mutex_lock(&thread->lock);
    bool awaited = thread->errand.state == ERRAND_BEGUN;
    if (awaited && status == 0) {
        thread->settings.numbers[key] = number;
        thread->view.accepted = connection->accepted;
        log_settings(thread, "changed");
    }
    if (awaited) {
        thread->errand.state = ERRAND_DONE;
        thread->errand.status = status;
        thread->errand.error = error;
    }
    announce_and_unlock(thread);
    if (!awaited && status == 0 && !isnan(before))
        live_change(connection->camera, key, before, &connection->accepted, &error);
}

/* Returns CONNECTION_OURS when told to go. A full link can lose every answer while frames come. */
static enum connection_standing tend(struct connection_thread *thread)
{
    while (rest(thread)) {
        thread->asked_ns = clock_now_ns();
        run_errand(thread);
        uint64_t heard = thread->intake->heard;
        enum connection_standing standing =
            thread->connection.accepted.transport->probe(&thread->connection);
        if (standing == CONNECTION_SILENT && thread->intake->heard != heard)
            continue;
        thread->asked_ns = 0;
        if (standing != CONNECTION_OURS)
            return standing;
    }
    return CONNECTION_OURS;
}

static void free_connection_thread(struct connection_thread *thread)
{
    if (thread->intake)
        thread->intake->receiver->destroy(thread->intake);
    pthread_cond_destroy(&thread->changed);
    pthread_mutex_destroy(&thread->lock);
    free(thread);
}

static void serve_connection(struct connection_thread *thread)
{
    enum connection_standing standing = tend(thread);
    thread->intake->session++;
    if (standing != CONNECTION_OURS)
        note_failure(thread, standing == CONNECTION_SILENT
                                 ? "it does not answer; check its power and its cable"
                                 : "it has restarted, or dropped its connection to this host");
    connection_end(&thread->connection, standing == CONNECTION_OURS);
}

static void keep(void *argument)
{
    struct connection_thread *thread = argument;
    struct aortc_error error = {.key = PLUGIN_NO_KEY};
    bool started = false;
    do {
        if (connect_camera(thread, &error) == 0) {
            started = true;
            serve_connection(thread);
        } else {
            note_failure(thread, error.text);
            connection_end(&thread->connection, false);
        }
    } while (started && rest(thread));
    pthread_mutex_lock(&thread->lock);
    thread->start_error = error;
    thread->ended = true;
    bool orphaned = thread->orphaned;
    announce_and_unlock(thread);
    if (orphaned)
        free_connection_thread(thread);
}

static struct connection_thread *create_connection_thread(const struct genicam_settings *settings,
                                                          connection_reacher *reach)
{
    struct connection_thread *thread = calloc(1, sizeof *thread);
    if (!thread)
        return NULL;
    thread->settings = *settings;
    thread->reach = reach;
    pthread_mutex_init(&thread->lock, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&thread->changed, &monotonic);
    return thread;
}

struct connection_thread *connection_thread_start(const struct genicam_settings *settings,
                                                  connection_reacher *reach,
                                                  struct aortc_error *error)
{
    struct connection_thread *thread = create_connection_thread(settings, reach);
    struct error cause = {.text = "out of memory"};
    if (!thread ||
        !thread_start(&thread->thread, "keeper", (struct thread_wish){.core = THREAD_ANY_CORE},
                      keep, thread, &cause)) {
        plugin_error(error, PLUGIN_NO_KEY, "%s", cause.text);
        free(thread);
        return NULL;
    }
    pthread_mutex_lock(&thread->lock);
    while (!thread->ended && !thread->view.accepted.transport)
        pthread_cond_wait(&thread->changed, &thread->lock);
    bool failed = thread->ended;
    pthread_mutex_unlock(&thread->lock);
    if (!failed)
        return thread;
    *error = thread->start_error;
    connection_thread_stop(thread);
    return NULL;
}

void connection_thread_stop(struct connection_thread *thread)
{
    int64_t deadline_ns = clock_now_ns() + STOP_NS;
    pthread_mutex_lock(&thread->lock);
    thread->quit = true;
    pthread_cond_broadcast(&thread->changed);
    while (!thread->ended && await_change(thread, deadline_ns))
        continue;
    bool orphaned = thread->orphaned = !thread->ended;
    if (orphaned) {
        log_warning("camera %s: it was not released, since it does not answer", thread->view.name);
        pthread_detach(thread->thread.handle);
    }
    pthread_mutex_unlock(&thread->lock);
    if (orphaned)
        return;
    thread_join(&thread->thread);
    free_connection_thread(thread);
}

struct intake *connection_thread_intake(struct connection_thread *thread)
{
    return thread->intake;
}

void connection_thread_look(struct connection_thread *thread, struct connection_thread_view *view)
{
    pthread_mutex_lock(&thread->lock);
    *view = thread->view;
    pthread_mutex_unlock(&thread->lock);
    int64_t asked_ns = thread->asked_ns;
    view->unanswered_ns = asked_ns ? clock_now_ns() - asked_ns : 0;
}

int connection_thread_set(struct connection_thread *thread, enum genicam_key key, double number,
                          struct aortc_error *error)
{
    int64_t deadline_ns = clock_now_ns() + SET_S * NS_PER_S;
    pthread_mutex_lock(&thread->lock);
    thread->errand.state = ERRAND_ASKED;
    thread->errand.key = key;
    thread->errand.number = number;
    pthread_cond_broadcast(&thread->changed);
    while (thread->view.connected && thread->errand.state != ERRAND_DONE &&
           await_change(thread, deadline_ns))
        continue;
    int status = thread->errand.status;
    *error = thread->errand.error;
    if (thread->errand.state != ERRAND_DONE)
        status = plugin_error(error, PLUGIN_NO_KEY,
                              "the camera does not answer; try again once `aortc ctl status` "
                              "shows it connected");
    thread->errand.state = ERRAND_NONE;
    pthread_mutex_unlock(&thread->lock);
    return status;
}
