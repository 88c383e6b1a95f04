/* The connection thread talks to the camera, the intake brings its pixels, and
 * a watcher, which nothing can hold up, says what is wrong. */
#include "camera/genicam/driver.h"

#include "base/core/log.h"
#include "base/os/clock.h"
#include "base/os/event.h"
#include "base/os/plugin.h"
#include "base/os/thread.h"
#include "camera/genicam/diagnosis.h"

#include <math.h>
#include <string.h>

#define WATCH_NS (100 * NS_PER_MS)
#define LOSS_LOG_NS (10 * NS_PER_S) /* at least, between two lines about lost frames */

struct genicam_camera {
    char address[GENICAM_ID_BYTES];
    const struct transport *transport;
    struct connection_thread *thread;
    struct intake *intake;

    struct thread watcher;
    atomic_bool quit;
    struct event quitting;
    uint64_t logged_network, logged_overrun;
    int64_t next_loss_log_ns;
    bool logged_big_endian;

    pthread_mutex_t lock; /* for the diagnosis */
    struct diagnosis diagnosis;
};

static void log_losses(struct genicam_camera *camera, int64_t now_ns)
{
    uint64_t network = camera->intake->lost_network, overrun = camera->intake->lost_overrun;
    if (now_ns < camera->next_loss_log_ns ||
        (network == camera->logged_network && overrun == camera->logged_overrun))
        return;
    log_warning("camera %s: frames lost so far: %llu on the %s, %llu to overruns of this host",
                camera->address, (unsigned long long)network, camera->transport->medium,
                (unsigned long long)overrun);
    camera->logged_network = network;
    camera->logged_overrun = overrun;
    camera->next_loss_log_ns = now_ns + LOSS_LOG_NS;
}

static void log_byte_order(struct genicam_camera *camera)
{
    bool big = camera->intake->big_endian;
    if (big != camera->logged_big_endian)
        log_info("camera %s: its pixels are read as %s-endian", camera->address,
                 big ? "big" : "little");
    camera->logged_big_endian = big;
}

static void diagnose(struct genicam_camera *camera)
{
    struct connection_thread_view view;
    connection_thread_look(camera->thread, &view);
    struct diagnosis next = camera->diagnosis;
    diagnosis_update(&next, camera->intake, &view, clock_now_ns());
    if (strcmp(next.problem, camera->diagnosis.problem) != 0)
        log_line(*next.problem ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "camera %s: %s",
                 camera->address, *next.problem ? next.problem : "the problem has gone");
    pthread_mutex_lock(&camera->lock);
    camera->diagnosis = next;
    pthread_mutex_unlock(&camera->lock);
}

static void watch(void *argument)
{
    struct genicam_camera *camera = argument;
    for (uint32_t seen; seen = event_read(&camera->quitting), !camera->quit;) {
        log_byte_order(camera);
        diagnose(camera);
        log_losses(camera, clock_now_ns());
        event_wait(&camera->quitting, seen, clock_now_ns() + WATCH_NS);
    }
}

void genicam_close(void *device)
{
    struct genicam_camera *camera = device;
    camera->quit = true;
    event_signal(&camera->quitting);
    thread_join(&camera->watcher);
    connection_thread_stop(camera->thread);
    free(camera);
}

void *genicam_open(const struct genicam_settings *settings, connection_reacher *reach,
                   struct aortc_camera_setup *setup, struct aortc_error *error)
{
    struct genicam_camera *camera = calloc(1, sizeof *camera);
    if (!camera)
        plugin_error(error, PLUGIN_NO_KEY, "out of memory");
    if (!camera || !(camera->thread = connection_thread_start(settings, reach, error))) {
        free(camera);
        return NULL;
    }
    camera->intake = connection_thread_intake(camera->thread);
    camera->diagnosis.looked_ns = clock_now_ns();
    pthread_mutex_init(&camera->lock, NULL);
    struct connection_thread_view view;
    connection_thread_look(camera->thread, &view);
    memcpy(camera->address, view.name, sizeof camera->address);
    camera->transport = view.accepted.transport;
    setup->width = view.accepted.layout.width;
    setup->height = view.accepted.layout.height;
    struct error cause;
    if (thread_start(&camera->watcher, "watcher", (struct thread_wish){.core = THREAD_ANY_CORE},
                     watch, camera, &cause))
        return camera;
    plugin_error(error, PLUGIN_NO_KEY, "%s", cause.text);
    genicam_close(camera);
    return NULL;
}

enum aortc_read_result genicam_read(void *device, struct aortc_frame *frame, int64_t timeout_ns)
{
    return genicam_lend(device, frame, NULL, timeout_ns);
}

enum aortc_read_result genicam_lend(void *device, struct aortc_frame *frame,
                                    struct aortc_loan *loan, int64_t timeout_ns)
{
    return intake_read(((struct genicam_camera *)device)->intake, frame, loan, timeout_ns);
}

int genicam_set(void *device, size_t key, const struct aortc_value *value,
                struct aortc_error *error)
{
    if (key >= GENICAM_KEYS || !aravis_keys[key].live)
        return plugin_error(error, key, "it cannot change while running; edit the INI file");
    return connection_thread_set(((struct genicam_camera *)device)->thread, key, value->number,
                                 error);
}

size_t genicam_report(void *device, struct aortc_reading *readings, size_t room)
{
    struct genicam_camera *camera = device;
    struct intake *intake = camera->intake;
    struct connection_thread_view view;
    connection_thread_look(camera->thread, &view);
    const double *numbers = view.accepted.numbers;
    enum { COMMON = 12 };
    struct aortc_reading all[COMMON + TRANSPORT_READINGS + GVSP_COUNTS] = {
        {"connected", view.connected && intake_is_live(intake)},
        {"reconnections", view.reconnections},
        {"lost_network", intake->lost_network},
        {"lost_overrun", intake->lost_overrun},
        {"exposure_us", numbers[GENICAM_EXPOSURE]},
        {"gain", numbers[GENICAM_GAIN]},
        {"frame_rate", numbers[GENICAM_FRAME_RATE]},
        {"link_mbps", numbers[GENICAM_LINK_MBPS]},
        {"needed_mbps", diagnosis_needed_mbps(&view.accepted)},
        {"frames_in_place", intake->in_place},
        {"ignored_wrong_size", intake->wrong_layout},
        {"big_endian", intake->big_endian},
    };
    size_t count = COMMON;
    if (camera->transport->report)
        count += camera->transport->report(&view.accepted, intake, all + count);
    if (intake->receiver->report)
        count += intake->receiver->report(intake, all + count);
    count = LESSER(count, room);
    memcpy(readings, all, count * sizeof *all);
    return count;
}

size_t genicam_explain(void *device, struct aortc_note *notes, size_t room)
{
    struct genicam_camera *camera = device;
    struct connection_thread_view view;
    connection_thread_look(camera->thread, &view);
    struct aortc_note all[] = {{.name = "model"}, {.name = "accepted"}, {.name = "problem"}};
    snprintf(all[0].text, sizeof all[0].text, "%s", view.accepted.identity);
    accepted_describe(&view.accepted, all[1].text, sizeof all[1].text);
    pthread_mutex_lock(&camera->lock);
    memcpy(all[2].text, camera->diagnosis.problem, sizeof all[2].text);
    pthread_mutex_unlock(&camera->lock);
    size_t count = LESSER(room, COUNT_OF(all) - !*all[2].text);
    memcpy(notes, all, count * sizeof *all);
    return count;
}
