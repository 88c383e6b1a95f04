#include "bench/mock_service.h"

#include "base/layout/geometry.h"
#include "base/os/endpoint.h"
#include "rtc/service/report.h"
#include "rtc/service/server.h"

#include <dirent.h>
#include <fcntl.h>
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
} mock_service = {.listener = -1, .lock = PTHREAD_MUTEX_INITIALIZER};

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
    for (int i = 0, box = 0, slope = 0; i < engine_sensor_count(spec); i++) {
        struct sensor_layout layout = engine_sensor_layout(spec, i);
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
    const struct engine_spec *spec = &mock_service.workload->spec.engine;
    struct loop_status status;
    loop_status(mock_service.loop, &status);
    return json_pack(
        "{ss sI si si si si so s[{sisi}] s[{si}] s{ssss} s{so}}", "state", state_name(status.state),
        "frames", (json_int_t)status.frames, "width", spec->width, "height", spec->height, "slopes",
        (int)workload_slopes(mock_service.workload), "actuators", spec->actuators, "sensors",
        describe_sensors(spec, with_boxes), "cameras", "width", spec->width, "height", spec->height,
        "mirrors", "actuators", spec->actuators, "rings", "records", mock_service.records, "pixels",
        mock_service.pixels, "realtime", "threads", report_threads(mock_service.loop, &status));
}

static json_t *answer(int connection, const json_t *request, struct error *error)
{
    (void)connection;
    const char *command = json_member_text(request, "command");
    bool for_boxes = strcmp(command, "geometry") == 0;
    mock_service.recorders += strcmp(command, "configuration") == 0;
    if (strcmp(command, "keys") == 0 || strcmp(command, "configuration") == 0)
        return json_object();
    if (strcmp(command, "get") == 0)
        return json_pack("{si}", "value", CAMERA_TIMEOUT_MS);
    pthread_mutex_lock(&mock_service.lock);
    bool known = mock_service.loop && (for_boxes || strcmp(command, "status") == 0);
    json_t *fields = known ? describe(for_boxes) : NULL;
    pthread_mutex_unlock(&mock_service.lock);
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
    struct pollfd listener = {.fd = mock_service.listener, .events = POLLIN};
    while (poll(&listener, 1, -1) > 0 && !(listener.revents & POLLHUP))
        server_accept(mock_service.listener, &handlers);
}

/* With system calls alone, for the signal handler. */
void mock_service_remove_recording(void)
{
    _Alignas(struct dirent64) char entries[4096];
    int folder = open(mock_service.recording, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    // NOLINTNEXTLINE(bugprone-signal-handler)
    for (ssize_t bytes; (bytes = getdents64(folder, entries, sizeof entries)) > 0;)
        for (char *at = entries; at < entries + bytes; at += ((struct dirent64 *)at)->d_reclen)
            unlinkat(folder, ((struct dirent64 *)at)->d_name, 0);
    close(folder);
    rmdir(mock_service.recording);
}

static void remove_files(void)
{
    // NOLINTBEGIN(bugprone-signal-handler): on Linux it is unlink() of a file in /dev/shm
    shm_unlink(mock_service.records);
    shm_unlink(mock_service.pixels);
    // NOLINTEND(bugprone-signal-handler)
    unlink(mock_service.address.sun_path);
    mock_service_remove_recording();
    rmdir(mock_service.folder);
}

static void end(int signal_number)
{
    remove_files();
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

bool mock_service_prepare(struct loop_spec *spec, struct error *error)
{
    const char *wished = getenv("TMPDIR"), *parent = wished && *wished ? wished : "/tmp";
    char folder[PATH_MAX], path[PATH_MAX + 32];
    snprintf(folder, sizeof folder, "%s/aortc-bench-XXXXXX", parent);
    if (!mkdtemp(folder))
        return error_input(error, "cannot make a folder in %s: %m; set $TMPDIR", parent);
    memcpy(mock_service.folder, folder, sizeof folder);
    const char *unique = strrchr(folder, '-');
    snprintf(mock_service.records, sizeof mock_service.records, "/aortc-bench%.8s-records", unique);
    snprintf(mock_service.pixels, sizeof mock_service.pixels, "/aortc-bench%.8s-pixels", unique);
    snprintf(mock_service.recording, sizeof mock_service.recording, "%s/night", folder);
    spec->records_name = mock_service.records;
    spec->pixels_name = mock_service.pixels;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if ((mock_service.before[i] = signal(endings[i], end)) == SIG_IGN)
            signal(endings[i], SIG_IGN);
    snprintf(path, sizeof path, "%s/socket", folder);
    return endpoint_address(&mock_service.address, path, error);
}

static void point_at(const struct workload *workload, struct loop *loop)
{
    pthread_mutex_lock(&mock_service.lock);
    mock_service.workload = workload;
    mock_service.loop = loop;
    pthread_mutex_unlock(&mock_service.lock);
}

bool mock_service_open(const struct workload *workload, struct loop *loop, struct error *error)
{
    point_at(workload, loop);
    int listener = mock_service.listener =
        socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 ||
        bind(listener, (const void *)&mock_service.address, sizeof mock_service.address) ||
        listen(listener, SOMAXCONN))
        return error_runtime(error, "cannot listen at %s: %m", mock_service.address.sun_path);
    return thread_start(&mock_service.acceptor, "mock",
                        (struct thread_wish){.core = THREAD_ANY_CORE}, accept_clients, NULL, error);
}

void mock_service_close(void)
{
    if (!*mock_service.folder)
        return;
    if (mock_service.listener >= 0) {
        shutdown(mock_service.listener, SHUT_RDWR);
        thread_join(&mock_service.acceptor);
        close(mock_service.listener);
    }
    point_at(NULL, NULL);
    remove_files();
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        signal(endings[i], mock_service.before[i]);
    mock_service.listener = -1;
    *mock_service.folder = '\0';
}

const char *mock_service_socket(void)
{
    return mock_service.address.sun_path;
}

const char *mock_service_recording(void)
{
    return mock_service.recording;
}

unsigned mock_service_recorders(void)
{
    return mock_service.recorders;
}
