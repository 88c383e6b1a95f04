#include "bench/mock_service.h"

#include "base/layout/geometry.h"
#include "base/os/endpoint.h"
#include "bench/temporary.h"
#include "rtc/service/report.h"
#include "rtc/service/server.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define CAMERA_TIMEOUT_MS 600000 /* there are no frames between the rows */

enum { RECORDS, PIXELS }; /* the rings */

/* The server's threads have no argument, and may outlive the loop. */
static struct {
    struct sockaddr_un address;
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
    return json_pack("{ss sI si si si si so s[{sisi}] s[{si}] s{ssss} s{so}}", "state",
                     state_name(status.state), "frames", (json_int_t)status.frames, "width",
                     spec->width, "height", spec->height, "slopes",
                     (int)workload_slopes(mock_service.workload), "actuators", spec->actuators,
                     "sensors", describe_sensors(spec, with_boxes), "cameras", "width", spec->width,
                     "height", spec->height, "mirrors", "actuators", spec->actuators, "rings",
                     "records", temporary_ring(RECORDS), "pixels", temporary_ring(PIXELS),
                     "realtime", "threads", report_threads(mock_service.loop, &status));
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

bool mock_service_prepare(struct loop_spec *spec, struct error *error)
{
    spec->records_name = temporary_ring(RECORDS);
    spec->pixels_name = temporary_ring(PIXELS);
    return temporary_open(error) &&
           endpoint_address(&mock_service.address, temporary_path("socket").text, error);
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
    if (mock_service.listener >= 0) {
        shutdown(mock_service.listener, SHUT_RDWR);
        thread_join(&mock_service.acceptor);
        close(mock_service.listener);
    }
    point_at(NULL, NULL);
    temporary_close();
    mock_service.listener = -1;
}

const char *mock_service_socket(void)
{
    return mock_service.address.sun_path;
}

unsigned mock_service_recorders(void)
{
    return mock_service.recorders;
}
