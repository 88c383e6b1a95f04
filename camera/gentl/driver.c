/* The `gentl` camera: any device behind a GenTL producer, which is a vendor's library. */
#include "camera/camera.h"

#include "base/core/text.h"
#include "base/os/plugin.h"
#include "camera/genicam/driver.h"
#include "camera/genicam/feature.h"
#include "camera/gentl/port.h"
#include "camera/gentl/search.h"
#include "camera/gentl/stream.h"

#include <string.h>

static ArvCamera *open_module(struct connection *connection, enum genicam_module module,
                              GError **error)
{
    struct gentl_device *device = connection->own;
    if (!device->modules[module])
        device->modules[module] =
            feature_adopt(port_device_new(device->api, device->handles[module], error), error);
    return device->modules[module];
}

/* A frame grabber may deliver more than the camera sends, or the camera may not know its size. */
static int survey(struct connection *connection, struct aortc_error *error)
{
    (void)error;
    struct accepted *accepted = &connection->accepted;
    if (stream_ask(connection->own, STREAM_INFO_DEFINES_PAYLOADSIZE) || !accepted->payload_bytes)
        accepted->payload_bytes = stream_ask(connection->own, STREAM_INFO_PAYLOAD_SIZE);
    return 0;
}

static enum connection_standing probe(struct connection *connection)
{
    return stream_has_failed(connection->intake) ? CONNECTION_NOT_OURS
                                                 : connection_probe_features(connection);
}

static void close_device(struct connection *connection)
{
    struct gentl_device *device = connection->own;
    for (int module = 0; module < MODULES; module++)
        if (device->modules[module])
            g_object_unref(device->modules[module]);
    producers_lock();
    if (device->handles[MODULE_STREAM])
        GENTL_CALL(device->api, DSClose, device->handles[MODULE_STREAM]);
    GENTL_CALL(device->api, DevClose, device->handles[MODULE_DEVICE]);
    interface_release(device->interface);
    producers_unlock();
    g_free(device);
}

static const struct transport transport_gentl = {
    .medium = "link",
    .open_module = open_module,
    .survey = survey,
    .probe = probe,
    .close = close_device,
};

/* One that another program holds may not tell its serial number yet. */
static void identify(struct genicam_settings *settings, const struct listed_device *listed,
                     bool opened)
{
    if (settings->identified)
        return;
    settings->identified = opened;
    memcpy(settings->address, listed->id, sizeof settings->address);
    memcpy(settings->serial, listed->serial, sizeof settings->serial);
    snprintf(settings->producer, sizeof settings->producer, "%s",
             listed->interface->producer->path);
}

/* Some producers know only one of the two kinds of access that may write. */
static enum connection_standing open_device(struct connection *connection,
                                            const struct listed_device *listed,
                                            struct aortc_error *error)
{
    struct interface *interface = listed->interface;
    struct gentl_device device = {
        interface, &interface->producer->api,
        .handles = {
            [MODULE_SYSTEM] = interface->producer->system, [MODULE_INTERFACE] = interface->handle}};
    gentl_handle *handle = &device.handles[MODULE_DEVICE];
    g_autoptr(GError) cause = NULL;
    if (!GENTL_TRY(device.api, &cause, IFOpenDevice, interface->handle, listed->id,
                   DEVICE_ACCESS_EXCLUSIVE, handle) &&
        !GENTL_TRY(device.api, NULL, IFOpenDevice, interface->handle, listed->id,
                   DEVICE_ACCESS_CONTROL, handle)) {
        (void)plugin_error(error, GENICAM_DEVICE, "cannot open %s: %s", listed->id, cause->message);
        bool held = cause->code == ARV_DEVICE_ERROR_PROTOCOL_ERROR_ACCESS_DENIED ||
                    cause->code == ARV_DEVICE_ERROR_PROTOCOL_ERROR_BUSY;
        return held ? CONNECTION_NOT_OURS : CONNECTION_SILENT;
    }
    interface->users++;
    connection->own = g_memdup2(&device, sizeof device);
    connection->receiver = &receiver_gentl;
    struct accepted *accepted = &connection->accepted;
    accepted->transport = &transport_gentl;
    text_append(accepted->identity, sizeof accepted->identity, "%s %s %s", listed->vendor,
                listed->model, listed->serial);
    text_append(accepted->place, sizeof accepted->place, "through %s",
                strrchr(interface->producer->path, '/') + 1);
    return CONNECTION_OURS;
}

static enum connection_standing find_and_open(struct connection *connection,
                                              struct genicam_settings *settings,
                                              struct aortc_error *error)
{
    g_autoptr(GPtrArray) paths = search_producers(settings->producer, error);
    if (!paths)
        return CONNECTION_SILENT;
    g_autoptr(GPtrArray) failures = g_ptr_array_new_with_free_func(g_free);
    enum connection_standing standing = CONNECTION_SILENT;
    producers_lock();
    search_drop_deadly(paths, *settings->producer && paths->len == 1, failures);
    GPtrArray *devices = search_devices(paths, failures);
    const struct listed_device *listed = search_choose(devices, failures, settings, error);
    if (listed) {
        standing = open_device(connection, listed, error);
        identify(settings, listed, standing == CONNECTION_OURS);
    }
    g_ptr_array_unref(devices);
    producers_unlock();
    return standing;
}

static void open_parts(struct connection *connection, GError **error)
{
    struct gentl_device *device = connection->own;
    gentl_handle *handles = device->handles;
    char id[GENICAM_ID_BYTES] = "";
    if (GENTL_TRY(device->api, error, DevGetPort, handles[MODULE_DEVICE],
                  &handles[MODULE_CAMERA]) &&
        GENTL_TRY(device->api, error, DevGetDataStreamID, handles[MODULE_DEVICE], 0,
                  GENTL_TEXT(id)) &&
        GENTL_TRY(device->api, error, DevOpenDataStream, handles[MODULE_DEVICE], id,
                  &handles[MODULE_STREAM]))
        connection->camera =
            feature_adopt(port_device_new(device->api, handles[MODULE_CAMERA], error), error);
}

static enum connection_standing reach(struct connection *connection,
                                      struct genicam_settings *settings, struct aortc_error *error)
{
    enum connection_standing standing = find_and_open(connection, settings, error);
    if (standing != CONNECTION_OURS)
        return standing;
    g_autoptr(GError) cause = NULL;
    open_parts(connection, &cause);
    if (!cause)
        return CONNECTION_OURS;
    (void)plugin_error(error, GENICAM_DEVICE, "cannot use %s: %s", settings->address,
                       cause->message);
    text_make_printable(error->text);
    return CONNECTION_SILENT;
}

static int gentl_describe(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    struct genicam_settings settings;
    if (gentl_read_settings(&settings, setup, error))
        return plugin_failed();
    g_autoptr(GPtrArray) paths = search_producers(settings.producer, error);
    return paths ? 0 : plugin_failed();
}

static void *gentl_open(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    struct genicam_settings settings;
    return gentl_read_settings(&settings, setup, error)
               ? NULL
               : genicam_open(&settings, reach, setup, error);
}

const struct aortc_camera_driver camera_gentl_driver = {
    GENICAM_DRIVER,     .name = "gentl", .keys = gentl_keys, .describe = gentl_describe,
    .open = gentl_open,
};
