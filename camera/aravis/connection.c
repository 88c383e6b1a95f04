#include "camera/aravis/connection.h"

#include "base/os/plugin.h"
#include "camera/aravis/busy.h"
#include "camera/aravis/feature.h"
#include "camera/aravis/registers.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>

static GInetAddress *wrap(struct in_addr address)
{
    return g_inet_address_new_from_bytes((const guint8 *)&address, G_SOCKET_FAMILY_IPV4);
}

static struct in_addr unwrap(GSocketAddress *wrapped)
{
    struct sockaddr_in address = {0};
    g_socket_address_to_native(wrapped, &address, sizeof address, NULL);
    return address.sin_addr;
}

/* arv_open_device() would hold one lock for all cameras while a dead one times out. */
static ArvDevice *open_device(const char *address, GError **cause)
{
    struct in_addr camera, host;
    if (inet_pton(AF_INET, address, &camera) != 1)
        return arv_interface_open_device(arv_gv_interface_get_instance(), address, cause);
    if (!link_route(camera, &host)) {
        g_set_error_literal(cause, ARV_DEVICE_ERROR, ARV_DEVICE_ERROR_NOT_FOUND, strerror(errno));
        return NULL;
    }
    GInetAddress *from = wrap(host), *to = wrap(camera);
    ArvDevice *device = arv_gv_device_new(from, to, cause);
    g_object_unref(from);
    g_object_unref(to);
    return device;
}

int connection_begin(struct connection *connection, const char *address, struct aortc_error *error)
{
    *connection = (struct connection){0};
    busy_install_retries();
    GError *cause = NULL;
    ArvDevice *device = open_device(address, &cause);
    if (device) {
        ArvGvDevice *gige = ARV_GV_DEVICE(device);
        connection->accepted.link = link_survey(unwrap(arv_gv_device_get_interface_address(gige)),
                                                unwrap(arv_gv_device_get_device_address(gige)));
        connection->camera = arv_camera_new_with_device(device, &cause);
        g_object_unref(device);
    }
    int status = connection->camera
                     ? 0
                     : plugin_error(error, ARAVIS_ADDRESS,
                                    "cannot reach the camera %s (%s); check its power, its cable "
                                    "and its subnet, and see what `aortc cameras` finds",
                                    address, cause ? cause->message : "none has that name");
    g_clear_error(&cause);
    return status;
}

/* Some cameras refuse a second controller, and others ignore it. A register that anybody may read
 * tells those from a dead one; it must not be the privilege, which can count as a heartbeat. */
enum connection_standing connection_claim(struct connection *connection)
{
    ArvDevice *device = arv_camera_get_device(connection->camera);
    if (arv_gv_device_is_controller(ARV_GV_DEVICE(device)) ||
        arv_gv_device_take_control(ARV_GV_DEVICE(device), NULL))
        return CONNECTION_OURS;
    guint32 unused;
    return arv_device_read_register(device, REGISTER_STREAM_PORT, &unused, NULL)
               ? CONNECTION_NOT_OURS
               : CONNECTION_SILENT;
}

int connection_stream(struct connection *connection, struct intake *intake,
                      struct aortc_error *error)
{
    struct accepted *accepted = &connection->accepted;
    struct channel channel = {connection->camera, accepted->link.host, accepted->link.camera,
                              (int)accepted->numbers[ARAVIS_PACKET_SIZE]};
    GError *cause = NULL;
    connection->intake = intake;
    accepted->port = intake->receiver->attach(intake, &channel, &cause);
    if (!cause)
        feature_lock_transport(connection->camera, true, &cause);
    if (!cause)
        arv_camera_start_acquisition(connection->camera, &cause);
    return feature_check(&cause, PLUGIN_NO_KEY, "the start of its stream", error);
}

enum connection_standing connection_probe(struct connection *connection)
{
    ArvDevice *device = arv_camera_get_device(connection->camera);
    guint32 privilege = 0, port = 0;
    GError *cause = NULL;
    if (arv_device_read_register(device, REGISTER_PRIVILEGE, &privilege, &cause))
        arv_device_read_register(device, REGISTER_STREAM_PORT, &port, &cause);
    bool silent = g_error_matches(cause, ARV_DEVICE_ERROR, ARV_DEVICE_ERROR_TIMEOUT);
    bool busy = g_error_matches(cause, ARV_DEVICE_ERROR, ARV_DEVICE_ERROR_PROTOCOL_ERROR_BUSY);
    g_clear_error(&cause);
    if (silent)
        return CONNECTION_SILENT;
    if (busy) /* that says nothing either way; the next look will */
        return CONNECTION_OURS;
    return privilege & PRIVILEGE_HELD && (int)(port & UINT16_MAX) == connection->accepted.port
               ? CONNECTION_OURS
               : CONNECTION_NOT_OURS;
}

void connection_end(struct connection *connection, bool ours)
{
    struct intake *intake = connection->intake;
    if (intake && ours) {
        arv_camera_stop_acquisition(connection->camera, NULL);
        feature_lock_transport(connection->camera, false, NULL);
        arv_device_write_register(arv_camera_get_device(connection->camera), REGISTER_STREAM_PORT,
                                  0, NULL);
    }
    if (intake && intake->receiver->detach)
        intake->receiver->detach(intake);
    if (connection->camera)
        g_object_unref(connection->camera);
    *connection = (struct connection){0};
}
