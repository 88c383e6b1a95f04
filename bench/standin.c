#include "bench/standin.h"

#include "base/layout/geometry.h"
#include "base/os/endpoint.h"
#include "rtc/service/report.h"
#include "rtc/service/server.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define CAMERA_TIMEOUT_MS 600000 /* there are no frames between the rows */

static const int endings[] = {SIGINT, SIGTERM, SIGHUP};

/* The server's threads have no argument, and may outlive the loop. */
static struct {
    char folder[PATH_MAX], recording[PATH_MAX + 32], records[48], pixels[48];
    struct sockaddr_un address;
    sighandler_t before[COUNT_OF(endings)];
    int listener;
    struct thread acceptor;
    atomic_uint recorders;
    pthread_mutex_t lock; /* over these: */
    const struct workload *workload;
    struct loop *loop;
} standin = {.listener = -1, .lock = PTHREAD_MUTEX_INITIALIZER};

static json_t *describe_boxes(const struct box *boxes, int count)
{
    json_t *list = json_array();
    for (const struct box *box = boxes; box < boxes + count; box++)
        json_array_append_new(list, json_pack("[iiii]", box->x, box->y, box->width, box->height));
    return list;
}

static json_t *describe_sensors(const struct engine_spec *spec, bool with_boxes)
{
    json_t *sensors = json_array();
    for (int i = 0, box = 0, slope = 0; i < GREATER(spec->sensor_count, 1); i++) {
        struct sensor_layout layout =
            spec->sensor_count ? spec->sensors[i]
                               : (struct sensor_layout){SENSOR_CENTROID, spec->box_count};
        json_t *boxes = with_boxes ? describe_boxes(spec->boxes + box, layout.box_count)
                                   : json_integer(layout.box_count);
        json_array_append_new(sensors, json_pack("{ss so si si}", "method",
                                                 geometry_method_name(layout.method), "boxes",
                                                 boxes, "first_slope", slope, "slopes",
                                                 sensor_slope_count(layout)));
        box += layout.box_count;
        slope += sensor_slope_count(layout);
    }
    return sensors;
}

/* It reads what the service's status reads of the loop, the histogram of latencies included. */
static json_t *describe(bool with_boxes)
{
    const struct engine_spec *spec = &standin.workload->spec.engine;
    struct loop_status status;
    loop_status(standin.loop, &status);
    return json_pack(
        "{ss sI si si si si so s[{sisi}] s[{si}] s{ssss} s{so}}", "state", state_name(status.state),
        "frames", (json_int_t)status.frames, "width", spec->width, "height", spec->height, "slopes",
        (int)workload_slopes(standin.workload), "actuators", spec->actuators, "sensors",
        describe_sensors(spec, with_boxes), "cameras", "width", spec->width, "height", spec->height,
        "mirrors", "actuators", spec->actuators, "rings", "records", standin.records, "pixels",
        standin.pixels, "realtime", "threads", report_threads(standin.loop, &status));
}

static json_t *answer(int connection, const json_t *request, struct error *error)
{
    (void)connection;
    const char *command = json_member_text(request, "command");
    bool for_boxes = strcmp(command, "geometry") == 0;
    standin.recorders += strcmp(command, "configuration") == 0;
    if (strcmp(command, "keys") == 0 || strcmp(command, "configuration") == 0)
        return json_object();
    if (strcmp(command, "get") == 0)
        return json_pack("{si}", "value", CAMERA_TIMEOUT_MS);
    pthread_mutex_lock(&standin.lock);
    bool known = standin.loop && (for_boxes || strcmp(command, "status") == 0);
    json_t *fields = known ? describe(for_boxes) : NULL;
    pthread_mutex_unlock(&standin.lock);
    if (!known)
        error_runtime(error, "this is the benchmark, which can only be watched");
    return fields;
}

static void farewell(int connection)
{
    (void)connection;
}

static void accept_clients(void *argument)
{
    (void)argument;
    static const struct server_handlers handlers = {answer, farewell};
    struct pollfd listener = {.fd = standin.listener, .events = POLLIN};
    while (poll(&listener, 1, -1) > 0 && !(listener.revents & POLLHUP))
        server_accept(standin.listener, &handlers);
}

static void remove_files(void)
{
    // NOLINTBEGIN(bugprone-signal-handler): on Linux it is unlink() of a file in /dev/shm
    shm_unlink(standin.records);
    shm_unlink(standin.pixels);
    // NOLINTEND(bugprone-signal-handler)
    unlink(standin.address.sun_path);
    unlink(standin.recording);
    rmdir(standin.folder);
}

static void end(int signal_number)
{
    remove_files();
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

bool standin_prepare(struct loop_spec *spec, struct error *error)
{
    const char *wished = getenv("TMPDIR"), *parent = wished && *wished ? wished : "/tmp";
    char folder[PATH_MAX], path[PATH_MAX + 32];
    snprintf(folder, sizeof folder, "%s/aortc-bench-XXXXXX", parent);
    if (!mkdtemp(folder))
        return error_input(error, "cannot make a folder in %s: %m; set $TMPDIR", parent);
    memcpy(standin.folder, folder, sizeof folder);
    const char *unique = strrchr(folder, '-');
    snprintf(standin.records, sizeof standin.records, "/aortc-bench%.8s-records", unique);
    snprintf(standin.pixels, sizeof standin.pixels, "/aortc-bench%.8s-pixels", unique);
    snprintf(standin.recording, sizeof standin.recording, "%s/recording.fits", folder);
    spec->records_name = standin.records;
    spec->pixels_name = standin.pixels;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if ((standin.before[i] = signal(endings[i], end)) == SIG_IGN)
            signal(endings[i], SIG_IGN);
    snprintf(path, sizeof path, "%s/socket", folder);
    return endpoint_address(&standin.address, path, error);
}

static void point_at(const struct workload *workload, struct loop *loop)
{
    pthread_mutex_lock(&standin.lock);
    standin.workload = workload;
    standin.loop = loop;
    pthread_mutex_unlock(&standin.lock);
}

bool standin_open(const struct workload *workload, struct loop *loop, struct error *error)
{
    point_at(workload, loop);
    int listener = standin.listener =
        socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (const void *)&standin.address, sizeof standin.address) ||
        listen(listener, SOMAXCONN))
        return error_runtime(error, "cannot listen at %s: %m", standin.address.sun_path);
    return thread_start(&standin.acceptor, "standin", (struct thread_wish){.core = THREAD_ANY_CORE},
                        accept_clients, NULL, error);
}

void standin_close(void)
{
    if (!*standin.folder)
        return;
    if (standin.listener >= 0) {
        shutdown(standin.listener, SHUT_RDWR);
        thread_join(&standin.acceptor);
        close(standin.listener);
    }
    point_at(NULL, NULL);
    remove_files();
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        signal(endings[i], standin.before[i]);
    standin.listener = -1;
    *standin.folder = '\0';
}

const char *standin_socket(void)
{
    return standin.address.sun_path;
}

const char *standin_recording(void)
{
    return standin.recording;
}

unsigned standin_recorders(void)
{
    return standin.recorders;
}
