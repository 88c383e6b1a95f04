/* USB3 Vision. Aravis's own thread reads the bulk transfers straight into buffers of ours. */
#include "camera/aravis/transports.h"

#include "base/core/counter.h"
#include "base/os/clock.h"
#include "base/os/plugin.h"
#include "camera/genicam/busy.h"
#include "camera/genicam/feature.h"

#include <pthread.h>
#include <string.h>

#define KEPT_BACK 2 /* the buffer that is being handed over, and one for the next frame */

struct usb_stream {
    struct arrivals arrivals;
    ArvStream *stream;
    size_t payload_bytes;
    uint32_t overruns;
};

/* Aravis sizes its transfers by the buffer, so that must be exactly as large as a frame. */
static void queue(struct arrivals *arrivals, int index)
{
    struct usb_stream *usb = (struct usb_stream *)arrivals;
    arv_stream_push_buffer(usb->stream,
                           arv_buffer_new(usb->payload_bytes, arrivals_bytes(arrivals, index)));
}

static bool is_whole(struct usb_stream *usb, ArvBuffer *buffer, struct wire_layout *layout)
{
    if (arv_buffer_get_status(buffer) != ARV_BUFFER_STATUS_SUCCESS)
        return false;
    size_t size = 0;
    arv_buffer_get_data(buffer, &size);
    bool ours = stream_read_leader(buffer, layout) && wire_bytes(layout) <= size;
    counter_add(&usb->arrivals.intake.wrong_layout, !ours);
    return ours;
}

static void post(struct usb_stream *usb, ArvBuffer *buffer, int64_t now_ns)
{
    struct arrivals *arrivals = &usb->arrivals;
    const uint8_t *bytes = arv_buffer_get_data(buffer, NULL);
    struct arrival arrival = {
        .buffer = (int)((bytes - arrivals->bytes) / arrivals->spec.room),
        .number = arrivals_number(arrivals, arv_buffer_get_frame_id(buffer)),
        .layout = arrivals->intake.layout,
        .time_ns = now_ns,
        .drops = usb->overruns,
    };
    counter_add(&arrivals->intake.heard, 1);
    arrival.whole = is_whole(usb, buffer, &arrival.layout);
    usb->overruns += !arrivals_offer(arrivals, &arrival);
}

static void on_event(void *context, ArvStreamCallbackType type, ArvBuffer *done)
{
    int64_t now_ns = clock_now_ns();
    struct usb_stream *usb = context;
    if (type != ARV_STREAM_CALLBACK_TYPE_BUFFER_DONE ||
        arv_buffer_get_status(done) == ARV_BUFFER_STATUS_ABORTED)
        return;
    ArvBuffer *buffer = arv_stream_pop_buffer(usb->stream);
    post(usb, buffer, now_ns);
    g_object_unref(buffer);
}

static struct intake *usb_create(const struct connection *connection, size_t room)
{
    (void)connection;
    return (struct intake *)arrivals_create(sizeof(struct usb_stream),
                                            (struct arrivals_spec){room, KEPT_BACK, true, queue});
}

/* Aravis's other mode spins on a core whenever all its buffers are waiting for the camera. */
static void usb_attach(struct intake *intake, struct connection *connection, GError **error)
{
    struct usb_stream *usb = (struct usb_stream *)intake;
    usb->payload_bytes = connection->accepted.payload_bytes;
    if (!arrivals_check_payload(&usb->arrivals, usb->payload_bytes, error))
        return;
    arv_camera_uv_set_usb_mode(connection->camera, ARV_UV_USB_MODE_SYNC);
    usb->stream = arv_camera_create_stream(connection->camera, on_event, usb, error);
    if (usb->stream)
        arrivals_begin(&usb->arrivals);
}

static void usb_detach(struct intake *intake)
{
    struct usb_stream *usb = (struct usb_stream *)intake;
    if (usb->stream)
        g_object_unref(usb->stream); /* which ends its thread */
    usb->stream = NULL;
}

static const struct receiver receiver_usb = {
    .create = usb_create,
    .destroy = arrivals_destroy,
    .attach = usb_attach,
    .detach = usb_detach,
    .restart = arrivals_restart,
    .read = arrivals_read,
};

static const struct transport transport_usb = {
    .medium = "USB link",
    .probe = connection_probe_features,
};

/* The camera's GUID, for the caller to free, or NULL. Aravis has one list for all cameras. */
static char *find(const char *name)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    ArvInterface *usb = arv_uv_interface_get_instance();
    arv_interface_update_device_list(usb);
    char *guid = NULL;
    for (unsigned i = 0; !guid && i < arv_interface_get_n_devices(usb); i++)
        if (g_strcmp0(name, arv_interface_get_device_id(usb, i)) == 0 ||
            g_strcmp0(name, arv_interface_get_device_serial_nbr(usb, i)) == 0)
            guid = g_strdup(arv_interface_get_device_physical_id(usb, i));
    pthread_mutex_unlock(&lock);
    return guid;
}

bool aravis_is_on_usb(const char *address)
{
    g_autofree char *guid = find(address);
    return guid;
}

enum connection_standing usb_reach(struct connection *connection, struct genicam_settings *settings,
                                   struct aortc_error *error)
{
    if (settings->direct) {
        (void)plugin_error(error, GENICAM_RECEIVER,
                           "direct is for GigE Vision, and this camera is on USB; leave it out");
        return CONNECTION_SILENT;
    }
    busy_install_retries(ARV_TYPE_UV_DEVICE);
    g_autofree char *guid = find(settings->address);
    g_autoptr(GError) cause = NULL;
    if (guid)
        connection->camera = feature_adopt(arv_uv_device_new_from_guid(guid, &cause), &cause);
    connection->receiver = &receiver_usb;
    connection->accepted.transport = &transport_usb;
    snprintf(connection->accepted.place, sizeof connection->accepted.place, "on USB");
    if (connection->camera)
        return CONNECTION_OURS;
    (void)plugin_error(error, GENICAM_ADDRESS,
                       "cannot open the USB camera %s (%s); check its cable, and that no other "
                       "program holds it",
                       settings->address, cause ? cause->message : "it is not plugged in");
    return CONNECTION_SILENT;
}
