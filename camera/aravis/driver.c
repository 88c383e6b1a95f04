/* The `aravis` camera: GigE Vision or USB3 Vision. */
#include "camera/camera.h"

#include "camera/aravis/transports.h"
#include "camera/genicam/driver.h"

/* USB is asked first, since looking for a name on the network is a broadcast. */
static enum connection_standing reach(struct connection *connection,
                                      struct genicam_settings *settings, struct aortc_error *error)
{
    if (settings->kind == KIND_UNKNOWN)
        settings->kind = aravis_is_on_usb(settings->address) ? KIND_USB : KIND_GIGE;
    return (settings->kind == KIND_USB ? usb_reach : gige_reach)(connection, settings, error);
}

static int aravis_describe(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    struct genicam_settings settings;
    return aravis_read_settings(&settings, setup, error);
}

static void *aravis_open(struct aortc_camera_setup *setup, struct aortc_error *error)
{
    struct genicam_settings settings;
    return aravis_read_settings(&settings, setup, error)
               ? NULL
               : genicam_open(&settings, reach, setup, error);
}

const struct aortc_camera_driver camera_aravis_driver = {
    GENICAM_DRIVER,      .name = "aravis", .keys = aravis_keys, .describe = aravis_describe,
    .open = aravis_open,
};
