#include "camera/genicam/connection.h"

#include "base/os/clock.h"
#include "base/os/plugin.h"
#include "camera/genicam/feature.h"

#include <math.h>

/* A Camera Link camera may have no such command, and send all the time. */
int connection_stream(struct connection *connection, struct intake *intake,
                      struct aortc_error *error)
{
    GError *cause = NULL;
    connection->intake = intake;
    connection->heard = intake->heard;
    intake->receiver->attach(intake, connection, &cause);
    if (!cause)
        feature_lock_transport(connection->camera, true, &cause);
    if (!cause && feature_node(connection->camera, "AcquisitionStart"))
        arv_camera_start_acquisition(connection->camera, &cause);
    return feature_check(&cause, PLUGIN_NO_KEY, "the start of its stream", error);
}

/* A camera that runs freely has no reason to pause, once it has begun. */
static bool has_stalled(const struct connection *connection)
{
    return connection->heard_ns && !isnan(connection->accepted.numbers[GENICAM_FRAME_RATE]) &&
           clock_now_ns() - connection->heard_ns > 2 * connection->patience_ns;
}

/* While frames come the camera is left alone, since a question may hold them up. */
enum connection_standing connection_probe_features(struct connection *connection)
{
    uint64_t heard = connection->intake->heard;
    int64_t patience_ns = accepted_patience_ns(&connection->accepted);
    connection->patience_ns = GREATER(connection->patience_ns, patience_ns);
    if (heard != connection->heard) {
        connection->heard = heard;
        connection->heard_ns = clock_now_ns();
        connection->patience_ns = patience_ns;
        return CONNECTION_OURS;
    }
    const struct wire_layout *layout = &connection->accepted.layout;
    GError *cause = NULL;
    gint width = 0, height = 0;
    arv_camera_get_region(connection->camera, NULL, NULL, &width, &height, &cause);
    bool same = !cause && width == layout->width && height == layout->height &&
                arv_camera_get_pixel_format(connection->camera, &cause) == layout->format->code;
    bool silent = cause;
    bool busy = g_error_matches(cause, ARV_DEVICE_ERROR, ARV_DEVICE_ERROR_PROTOCOL_ERROR_BUSY);
    g_clear_error(&cause);
    if (silent && !busy)
        return CONNECTION_SILENT;
    return (same || busy) && !has_stalled(connection) ? CONNECTION_OURS : CONNECTION_NOT_OURS;
}

void connection_end(struct connection *connection, bool ours)
{
    struct intake *intake = connection->intake;
    if (intake && ours) {
        arv_camera_stop_acquisition(connection->camera, NULL);
        feature_lock_transport(connection->camera, false, NULL);
        if (connection->accepted.transport->release)
            connection->accepted.transport->release(connection);
    }
    if (intake && intake->receiver->detach)
        intake->receiver->detach(intake);
    if (connection->camera)
        g_object_unref(connection->camera);
    if (connection->own)
        connection->accepted.transport->close(connection);
    *connection = (struct connection){0};
}
