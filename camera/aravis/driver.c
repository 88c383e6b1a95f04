/* The `aravis` camera. The connection thread talks to the camera, the intake brings its pixels, and
 * a watcher, which nothing can hold up, says what is wrong. */
#include "camera/camera.h"

#include "base/core/log.h"
#include "base/os/clock.h"
#include "base/os/event.h"
#include "base/os/plugin.h"
#include "base/os/thread.h"
#include "camera/aravis/diagnosis.h"

#include <math.h>
#include <string.h>

#define WATCH_NS (100 * NS_PER_MS)
#define LOSS_LOG_NS (10 * NS_PER_S) /* at least, between two lines about lost frames */

struct aravis_camera {
    char address[ARAVIS_NAME_BYTES];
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

static void log_losses(struct aravis_camera *camera, int64_t now_ns)
{
    uint64_t network = camera->intake->lost_network, overrun = camera->intake->lost_overrun;
    if (now_ns < camera->next_loss_log_ns ||
        (network == camera->logged_network && overrun == camera->logged_overrun))
        return;
    log_warning("camera %s: frames lost so far: %llu on the network, %llu to overruns of this host",
                camera->address, (unsigned long long)network, (unsigned long long)overrun);
    camera->logged_network = network;
    camera->logged_overrun = overrun;
    camera->next_loss_log_ns = now_ns + LOSS_LOG_NS;
}

static void log_byte_order(struct aravis_camera *camera)
{
    bool big = camera->intake->big_endian;
    if (big != camera->logged_big_endian)
        log_info("camera %s: its pixels are read as %s-endian", camera->address,
                 big ? "big" : "little");
    camera->logged_big_endian = big;
}

static void diagnose(struct aravis_camera *camera)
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
    struct aravis_camera *camera = argument;
    for (uint32_t seen; seen = event_read(&camera->quitting), !camera->quit;) {
        log_byte_order(camera);
        diagnose(camera);
        log_losses(camera, clock_now_ns());
        event_wait(&camera->quitting, seen, clock_now_ns() + WATCH_NS);
    }
}

static int aravis_describe(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    struct aravis_settings settings;
    return aravis_read_settings(&settings, setup, error);
}

static void aravis_close(void *device)
{
    struct aravis_camera *camera = device;
    camera->quit = true;
    event_signal(&camera->quitting);
    thread_join(&camera->watcher);
    connection_thread_stop(camera->thread);
    free(camera);
}

static void *aravis_open(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    struct aravis_settings settings;
    if (aravis_read_settings(&settings, setup, error) != 0)
        return NULL;
    struct aravis_camera *camera = calloc(1, sizeof *camera);
    if (!camera)
        plugin_error(error, PLUGIN_NO_KEY, "out of memory");
    if (!camera || !(camera->thread = connection_thread_start(&settings, error))) {
        free(camera);
        return NULL;
    }
    memcpy(camera->address, settings.address, sizeof camera->address);
    camera->intake = connection_thread_intake(camera->thread);
    camera->diagnosis.looked_ns = clock_now_ns();
    pthread_mutex_init(&camera->lock, NULL);
    struct connection_thread_view view;
    connection_thread_look(camera->thread, &view);
    setup->width = view.accepted.layout.width;
    setup->height = view.accepted.layout.height;
    struct error cause;
    if (thread_start(&camera->watcher, "watcher", (struct thread_wish){.core = THREAD_ANY_CORE},
                     watch, camera, &cause))
        return camera;
    plugin_error(error, PLUGIN_NO_KEY, "%s", cause.text);
    aravis_close(camera);
    return NULL;
}

static enum aortc_read_result aravis_read(void *device, struct aortc_frame *frame,
                                          int64_t timeout_ns)
{
    return intake_read(((struct aravis_camera *)device)->intake, frame, timeout_ns);
}

static int aravis_set(void *device, size_t key, const struct aortc_value *value,
                      struct aortc_error *error)
{
    if (key >= ARAVIS_KEYS || !aravis_keys[key].live)
        return plugin_error(error, key, "it cannot change while running; edit the INI file");
    return connection_thread_set(((struct aravis_camera *)device)->thread, key, value->number,
                                 error);
}

static size_t aravis_report(void *device, struct aortc_reading *readings, size_t room)
{
    struct aravis_camera *camera = device;
    struct intake *intake = camera->intake;
    struct connection_thread_view view;
    connection_thread_look(camera->thread, &view);
    const double *numbers = view.accepted.numbers;
    enum { COMMON = 13 };
    struct aortc_reading all[COMMON + GVSP_COUNTS] = {
        {"connected", view.connected && intake_is_live(intake)},
        {"reconnections", view.reconnections},
        {"lost_network", intake->lost_network},
        {"lost_overrun", intake->lost_overrun},
        {"exposure_us", numbers[ARAVIS_EXPOSURE]},
        {"gain", numbers[ARAVIS_GAIN]},
        {"frame_rate", numbers[ARAVIS_FRAME_RATE]},
        {"link_mbps", numbers[ARAVIS_LINK_MBPS]},
        {"needed_mbps", diagnosis_needed_mbps(&view.accepted)},
        {"stream_port", view.accepted.port},
        {"receive_buffer_bytes", intake->buffer_bytes},
        {"ignored_wrong_size", intake->wrong_layout},
        {"big_endian", intake->big_endian},
    };
    size_t count = COMMON;
    if (intake->receiver->report)
        count += intake->receiver->report(intake, all + COMMON);
    count = LESSER(count, room);
    memcpy(readings, all, count * sizeof *all);
    return count;
}

static size_t aravis_explain(void *device, struct aortc_note *notes, size_t room)
{
    struct aravis_camera *camera = device;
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

const struct aortc_camera_driver camera_aravis_driver = {
    .abi = AORTC_CAMERA_ABI,
    .size = sizeof camera_aravis_driver,
    .name = "aravis",
    .keys = aravis_keys,
    .key_count = ARAVIS_KEYS,
    .describe = aravis_describe,
    .open = aravis_open,
    .read = aravis_read,
    .set = aravis_set,
    .report = aravis_report,
    .close = aravis_close,
    .explain = aravis_explain,
};
