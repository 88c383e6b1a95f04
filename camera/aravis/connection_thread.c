#include "camera/aravis/connection_thread.h"

#include "base/core/log.h"
#include "base/os/clock.h"
#include "base/os/plugin.h"
#include "base/os/thread.h"
#include "camera/aravis/configure.h"
#include "camera/aravis/connection.h"
#include "camera/aravis/live.h"

#include <math.h>
#include <string.h>

#define PROBE_NS (200 * NS_PER_MS) /* between looks at the camera, and between attempts */
#define CLAIM_S 15                 /* a camera gives a silent controller about 3 s */
#define SET_S 2
#define STOP_NS NS_PER_S
#define SPARE_PADDING 256 /* bytes a row, beyond the size that the camera gives for a frame */
#define MOST_PAYLOAD_BYTES (256 << 20)

enum errand_state { ERRAND_NONE, ERRAND_ASKED, ERRAND_BEGUN, ERRAND_DONE };

struct keeper {
    struct thread thread;
    struct aravis_settings settings; /* the thread's own, like the connection */
    struct connection connection;
    struct intake *intake;
    _Atomic int64_t asked_ns; /* when the question that is still open was put, or 0 */

    pthread_mutex_t lock; /* for all that follows */
    pthread_cond_t changed;
    struct keeper_view view;
    bool quit, ended, orphaned;
    struct aortc_error start_error;
    struct {
        enum errand_state state;
        enum aravis_key key;
        double number;
        int status;
        struct aortc_error error;
    } errand;
};

/* With the lock. False at the deadline. */
static bool await_change(struct keeper *keeper, int64_t deadline_ns)
{
    struct timespec deadline = clock_timespec(deadline_ns);
    return pthread_cond_timedwait(&keeper->changed, &keeper->lock, &deadline) == 0;
}

static void announce_and_unlock(struct keeper *keeper)
{
    pthread_cond_broadcast(&keeper->changed);
    pthread_mutex_unlock(&keeper->lock);
}

/* Rests until the next look, or until there is an errand to run. False if it is time to go. */
static bool rest(struct keeper *keeper)
{
    int64_t deadline_ns = clock_now_ns() + PROBE_NS;
    pthread_mutex_lock(&keeper->lock);
    while (!keeper->quit && !(keeper->view.connected && keeper->errand.state == ERRAND_ASKED) &&
           await_change(keeper, deadline_ns))
        continue;
    bool stays = !keeper->quit;
    pthread_mutex_unlock(&keeper->lock);
    return stays;
}

static void note_failure(struct keeper *keeper, const char *text)
{
    pthread_mutex_lock(&keeper->lock);
    keeper->view.connected = false;
    snprintf(keeper->view.failure, sizeof keeper->view.failure, "%s", text);
    announce_and_unlock(keeper);
}

static int claim(struct keeper *keeper, struct aortc_error *error)
{
    const char *address = keeper->settings.address;
    int64_t deadline_ns = clock_now_ns() + CLAIM_S * NS_PER_S;
    if (!arv_gv_device_is_controller(
            ARV_GV_DEVICE(arv_camera_get_device(keeper->connection.camera))))
        log_info("camera %s: another program holds it, or a crashed one did; waiting", address);
    enum connection_standing standing;
    while ((standing = connection_claim(&keeper->connection)) == CONNECTION_NOT_OURS &&
           clock_now_ns() < deadline_ns && rest(keeper))
        continue;
    if (standing == CONNECTION_OURS)
        return 0;
    return plugin_error(error, ARAVIS_ADDRESS, "the camera %s %s", address,
                        standing == CONNECTION_SILENT
                            ? "has stopped answering; check its power and its cable"
                            : "is held by another program; close that, on whichever host it runs");
}

/* What was left to the camera is from now on asked of it, since the host relies on it. */
static int create_intake(struct keeper *keeper, struct aortc_error *error)
{
    const struct accepted *accepted = &keeper->connection.accepted;
    struct aravis_settings *settings = &keeper->settings;
    struct wire_layout padded = settings->layout = accepted->layout;
    settings->numbers[ARAVIS_OFFSET_X] = accepted->numbers[ARAVIS_OFFSET_X];
    settings->numbers[ARAVIS_OFFSET_Y] = accepted->numbers[ARAVIS_OFFSET_Y];
    if (isnan(settings->numbers[ARAVIS_BINNING]) && accepted->evenly_binned)
        settings->numbers[ARAVIS_BINNING] = accepted->numbers[ARAVIS_BINNING];
    padded.padding = SPARE_PADDING;
    size_t room = GREATER(LESSER(accepted->payload_bytes, MOST_PAYLOAD_BYTES), wire_bytes(&padded));
    const struct receiver *receiver = settings->direct ? &receiver_direct : &receiver_aravis;
    struct intake *intake = keeper->intake =
        receiver->create(accepted->layout, ROUND_UP(room, CACHE_LINE));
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

static void log_settings(const struct keeper *keeper, const char *occasion)
{
    const struct accepted *accepted = &keeper->connection.accepted;
    const struct aravis_settings *settings = &keeper->settings;
    char text[sizeof(struct aortc_note)];
    accepted_describe(accepted, text, sizeof text);
    log_info("camera %s: %s %s: %s", settings->address, occasion, accepted->identity, text);
    for (int key = ARAVIS_EXPOSURE; key <= ARAVIS_PACKET_SIZE; key++) {
        double asked = settings->numbers[key], got = accepted->numbers[key];
        if (key != ARAVIS_TRIGGER && fabs(got - asked) > 0.01 * asked)
            log_warning("camera %s: %s is %g, not the %g that was asked for", settings->address,
                        aravis_keys[key].name, got, asked);
    }
}

/* A camera that cannot have them is still better than none, and the loop does not close by itself.
 */
static void restore_live_keys(struct keeper *keeper)
{
    struct connection *connection = &keeper->connection;
    struct aortc_error error = {.key = PLUGIN_NO_KEY};
    if (live_restore(connection->camera, keeper->settings.numbers, &keeper->view.accepted,
                     &connection->accepted, &error))
        log_warning("camera %s: its exposure, gain or rate is not what it was: %s",
                    keeper->settings.address, error.text);
}

static int connect_camera(struct keeper *keeper, struct aortc_error *error)
{
    struct connection *connection = &keeper->connection;
    bool again = keeper->intake;
    if (connection_begin(connection, keeper->settings.address, error) || claim(keeper, error) ||
        configure_camera(connection->camera, &keeper->settings, &connection->accepted, error) ||
        (!again && create_intake(keeper, error)))
        return plugin_failed();
    if (again)
        restore_live_keys(keeper);
    if (connection_stream(connection, keeper->intake, error))
        return plugin_failed();
    log_settings(keeper, again ? "connected again to" : "connected to");
    keeper->intake->session++;
    pthread_mutex_lock(&keeper->lock);
    keeper->view.accepted = connection->accepted;
    keeper->view.connected = true;
    keeper->view.reconnections += again;
    announce_and_unlock(keeper);
    return 0;
}

/* If the asker has given up and said so, the old value goes back. */
static void run_errand(struct keeper *keeper)
{
    pthread_mutex_lock(&keeper->lock);
    bool asked = keeper->errand.state == ERRAND_ASKED;
    enum aravis_key key = keeper->errand.key;
    double number = keeper->errand.number;
    if (asked)
        keeper->errand.state = ERRAND_BEGUN;
    pthread_mutex_unlock(&keeper->lock);
    if (!asked)
        return;
    struct connection *connection = &keeper->connection;
    struct aortc_error error = {.key = PLUGIN_NO_KEY};
    double before = connection->accepted.numbers[key];
    int status = live_change(connection->camera, key, number, &connection->accepted, &error);

    pthread_mutex_lock(&keeper->lock);
    bool awaited = keeper->errand.state == ERRAND_BEGUN;
    if (awaited && status == 0) {
        keeper->settings.numbers[key] = number;
        keeper->view.accepted = connection->accepted;
        log_settings(keeper, "changed");
    }
    if (awaited) {
        keeper->errand.state = ERRAND_DONE;
        keeper->errand.status = status;
        keeper->errand.error = error;
    }
    announce_and_unlock(keeper);
    if (!awaited && status == 0 && !isnan(before))
        live_change(connection->camera, key, before, &connection->accepted, &error);
}

/* Returns CONNECTION_OURS when told to go. A full link can lose every answer while frames come. */
static enum connection_standing tend(struct keeper *keeper)
{
    while (rest(keeper)) {
        keeper->asked_ns = clock_now_ns();
        run_errand(keeper);
        uint64_t heard = keeper->intake->heard;
        enum connection_standing standing = connection_probe(&keeper->connection);
        if (standing == CONNECTION_SILENT && keeper->intake->heard != heard)
            continue;
        keeper->asked_ns = 0;
        if (standing != CONNECTION_OURS)
            return standing;
    }
    return CONNECTION_OURS;
}

static void free_keeper(struct keeper *keeper)
{
    if (keeper->intake)
        keeper->intake->receiver->destroy(keeper->intake);
    pthread_cond_destroy(&keeper->changed);
    pthread_mutex_destroy(&keeper->lock);
    free(keeper);
}

static void serve_connection(struct keeper *keeper)
{
    enum connection_standing standing = tend(keeper);
    keeper->intake->session++;
    if (standing != CONNECTION_OURS)
        note_failure(keeper, standing == CONNECTION_SILENT
                                 ? "it does not answer; check its power and its cable"
                                 : "it has restarted, or dropped its connection to this host");
    connection_end(&keeper->connection, standing == CONNECTION_OURS);
}

static void keep(void *argument)
{
    struct keeper *keeper = argument;
    struct aortc_error error = {.key = PLUGIN_NO_KEY};
    bool started = false;
    do {
        if (connect_camera(keeper, &error) == 0) {
            started = true;
            serve_connection(keeper);
        } else {
            note_failure(keeper, error.text);
            connection_end(&keeper->connection, false);
        }
    } while (started && rest(keeper));
    pthread_mutex_lock(&keeper->lock);
    keeper->start_error = error;
    keeper->ended = true;
    bool orphaned = keeper->orphaned;
    announce_and_unlock(keeper);
    if (orphaned)
        free_keeper(keeper);
}

static struct keeper *create_keeper(const struct aravis_settings *settings)
{
    struct keeper *keeper = calloc(1, sizeof *keeper);
    if (!keeper)
        return NULL;
    keeper->settings = *settings;
    pthread_mutex_init(&keeper->lock, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&keeper->changed, &monotonic);
    return keeper;
}

struct keeper *keeper_start(const struct aravis_settings *settings, struct aortc_error *error)
{
    struct keeper *keeper = create_keeper(settings);
    struct error cause = {.text = "out of memory"};
    if (!keeper ||
        !thread_start(&keeper->thread, "keeper", (struct thread_wish){.core = THREAD_ANY_CORE},
                      keep, keeper, &cause)) {
        plugin_error(error, PLUGIN_NO_KEY, "%s", cause.text);
        free(keeper);
        return NULL;
    }
    pthread_mutex_lock(&keeper->lock);
    while (!keeper->ended && !keeper->view.accepted.port)
        pthread_cond_wait(&keeper->changed, &keeper->lock);
    bool failed = keeper->ended;
    pthread_mutex_unlock(&keeper->lock);
    if (!failed)
        return keeper;
    *error = keeper->start_error;
    keeper_stop(keeper);
    return NULL;
}

void keeper_stop(struct keeper *keeper)
{
    int64_t deadline_ns = clock_now_ns() + STOP_NS;
    pthread_mutex_lock(&keeper->lock);
    keeper->quit = true;
    pthread_cond_broadcast(&keeper->changed);
    while (!keeper->ended && await_change(keeper, deadline_ns))
        continue;
    bool orphaned = keeper->orphaned = !keeper->ended;
    if (orphaned) {
        log_warning("camera %s: it was not released, since it does not answer",
                    keeper->settings.address);
        pthread_detach(keeper->thread.handle);
    }
    pthread_mutex_unlock(&keeper->lock);
    if (orphaned)
        return;
    thread_join(&keeper->thread);
    free_keeper(keeper);
}

struct intake *keeper_intake(struct keeper *keeper)
{
    return keeper->intake;
}

void keeper_look(struct keeper *keeper, struct keeper_view *view)
{
    pthread_mutex_lock(&keeper->lock);
    *view = keeper->view;
    pthread_mutex_unlock(&keeper->lock);
    int64_t asked_ns = keeper->asked_ns;
    view->unanswered_ns = asked_ns ? clock_now_ns() - asked_ns : 0;
}

int keeper_set(struct keeper *keeper, enum aravis_key key, double number, struct aortc_error *error)
{
    int64_t deadline_ns = clock_now_ns() + SET_S * NS_PER_S;
    pthread_mutex_lock(&keeper->lock);
    keeper->errand.state = ERRAND_ASKED;
    keeper->errand.key = key;
    keeper->errand.number = number;
    pthread_cond_broadcast(&keeper->changed);
    while (keeper->view.connected && keeper->errand.state != ERRAND_DONE &&
           await_change(keeper, deadline_ns))
        continue;
    int status = keeper->errand.status;
    *error = keeper->errand.error;
    if (keeper->errand.state != ERRAND_DONE)
        status = plugin_error(error, PLUGIN_NO_KEY,
                              "the camera does not answer; try again once `aortc ctl status` "
                              "shows it connected");
    keeper->errand.state = ERRAND_NONE;
    pthread_mutex_unlock(&keeper->lock);
    return status;
}
