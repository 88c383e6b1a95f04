/* GigE Vision: the control channel, and what is said of the network. */
#include "camera/aravis/transports.h"

#include "base/os/plugin.h"
#include "camera/aravis/link.h"
#include "camera/aravis/registers.h"
#include "camera/genicam/busy.h"
#include "camera/genicam/feature.h"

#include <arpa/inet.h>
#include <errno.h>
#include <math.h>
#include <string.h>

#define USUAL_MBPS 1000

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

static ArvGvDevice *device_of(const struct connection *connection)
{
    return ARV_GV_DEVICE(arv_camera_get_device(connection->camera));
}

struct in_addr gige_host(const struct connection *connection)
{
    return unwrap(arv_gv_device_get_interface_address(device_of(connection)));
}

struct in_addr gige_sender(const struct connection *connection)
{
    return unwrap(arv_gv_device_get_device_address(device_of(connection)));
}

/* The camera's own size stays, unless this host could not receive it. */
static int set_packet_size(struct connection *connection, double size, struct aortc_error *error)
{
    ArvCamera *camera = connection->camera;
    int mtu = connection->accepted.mtu;
    GError *cause = NULL;
    if (isnan(size) && mtu && arv_camera_gv_get_packet_size(camera, NULL) > (guint)mtu)
        size = (double)feature_round_down(camera, "GevSCPSPacketSize", mtu, &(gint64){0});
    if (!isnan(size))
        arv_camera_gv_set_packet_size(camera, (gint)size, &cause);
    return feature_check(&cause, GENICAM_PACKET_SIZE, "the packet size", error);
}

/* The slower end's. fmin() passes over a NaN. */
static double link_speed(const struct connection *connection)
{
    double own = feature_integer(connection->camera, "GevLinkSpeed");
    double mbps = fmin(own > 0 ? own : NAN,
                       connection->accepted.host_mbps > 0 ? connection->accepted.host_mbps : NAN);
    return isnan(mbps) ? USUAL_MBPS : mbps;
}

static int survey(struct connection *connection, struct aortc_error *error)
{
    struct accepted *accepted = &connection->accepted;
    GError *cause = NULL;
    guint size = arv_camera_gv_get_packet_size(connection->camera, &cause);
    if (feature_check(&cause, PLUGIN_NO_KEY, "a question about its packets", error))
        return plugin_failed();
    if (size < GVSP_SMALLEST_PACKET)
        return plugin_error(error, GENICAM_PACKET_SIZE, "the camera has %u; set it to the MTU",
                            size);
    accepted->numbers[GENICAM_PACKET_SIZE] = size;
    accepted->numbers[GENICAM_LINK_MBPS] = link_speed(connection);
    accepted->frame_bits = link_frame_bits(accepted->payload_bytes, (int)size);
    return 0;
}

static enum connection_standing probe(struct connection *connection)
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

static void release(struct connection *connection)
{
    arv_device_write_register(ARV_DEVICE(device_of(connection)), REGISTER_STREAM_PORT, 0, NULL);
}

struct clause {
    char text[256];
};

static struct clause about_mtu(const struct accepted *accepted)
{
    struct clause clause;
    double size = accepted->numbers[GENICAM_PACKET_SIZE];
    snprintf(clause.text, sizeof clause.text,
             size > accepted->mtu
                 ? "packet_size is %.0f, over the MTU of %s (%d): lower the one or raise the other"
                 : "packets of %.0f bytes are over the MTU of a switch on the way (%s has %d)",
             size, accepted->interface, accepted->mtu);
    return clause;
}

static void explain_silence(const struct accepted *accepted, char *text, size_t size)
{
    snprintf(text, size,
             "connected but no packets; likely causes: a firewall drops UDP from the camera to "
             "port %d on %s; %s",
             accepted->port, accepted->interface, about_mtu(accepted).text);
}

static void explain_damage(const struct accepted *accepted, const struct intake *intake, char *text,
                           size_t size)
{
    snprintf(text, size,
             "packets come, but no whole frame; likely causes: %s; the link loses packets, or is "
             "full%s",
             about_mtu(accepted).text,
             intake->receiver == &receiver_direct
                 ? ""
                 : "; the camera's packets are under half full, or its frames overlap, which "
                   "takes receiver = direct");
}

static size_t report(const struct accepted *accepted, struct intake *intake,
                     struct aortc_reading *readings)
{
    readings[0] = (struct aortc_reading){"stream_port", accepted->port};
    readings[1] = (struct aortc_reading){"receive_buffer_bytes", intake->buffer_bytes};
    return 2;
}

static const struct transport transport_gige = {
    .medium = "network",
    .set_packet_size = set_packet_size,
    .survey = survey,
    .probe = probe,
    .release = release,
    .explain_silence = explain_silence,
    .explain_damage = explain_damage,
    .report = report,
};

/* Reaches the camera, which may still be another's. */
static int begin(struct connection *connection, const char *address, struct aortc_error *error)
{
    busy_install_retries(ARV_TYPE_GV_DEVICE);
    g_autoptr(GError) cause = NULL;
    connection->camera = feature_adopt(open_device(address, &cause), &cause);
    if (!connection->camera)
        return plugin_error(error, GENICAM_ADDRESS,
                            "cannot reach the camera %s (%s); check its power, its cable and its "
                            "subnet, and see what `aortc cameras` finds",
                            address,
                            cause ? cause->message : "none on the network or on USB has that name");
    struct accepted *accepted = &connection->accepted;
    struct link link = link_survey(gige_host(connection), gige_sender(connection));
    char dotted[INET_ADDRSTRLEN] = "";
    inet_ntop(AF_INET, &link.camera, dotted, sizeof dotted);
    snprintf(accepted->place, sizeof accepted->place, "at %s", dotted);
    memcpy(accepted->interface, link.interface, sizeof link.interface);
    accepted->mtu = link.mtu;
    accepted->host_mbps = link.mbps;
    accepted->transport = &transport_gige;
    return 0;
}

/* Some cameras refuse a second controller, and others ignore it. A register that anybody may read
 * tells those from a dead one; it must not be the privilege, which can count as a heartbeat. */
static enum connection_standing claim(struct connection *connection)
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

enum connection_standing gige_reach(struct connection *connection,
                                    struct genicam_settings *settings, struct aortc_error *error)
{
    if (!connection->camera && begin(connection, settings->address, error))
        return CONNECTION_SILENT;
    connection->receiver = settings->direct ? &receiver_direct : &receiver_aravis;
    enum connection_standing standing = claim(connection);
    if (standing == CONNECTION_SILENT)
        (void)plugin_error(error, GENICAM_ADDRESS,
                           "the camera %s has stopped answering; check its power and its cable",
                           settings->address);
    return standing;
}
