#include "camera/camera.h"

#include "base/os/plugin.h"

static const char *missing_function(const void *descriptor)
{
    const struct aortc_camera_driver *driver = descriptor;
    for (size_t i = 0; i < driver->key_count; i++)
        if (driver->keys[i].live && !driver->set)
            return "set";
    return !driver->open ? "open" : !driver->read ? "read" : !driver->close ? "close" : NULL;
}

const struct aortc_camera_driver *camera_load_plugin(const char *path, struct error *error)
{
    static const struct plugin_kind camera = {
        .noun = "camera",
        .symbol = "aortc_camera_driver",
        .abi = AORTC_CAMERA_ABI,
        .least_size = offsetof(struct aortc_camera_driver, explain),
        .size = sizeof(struct aortc_camera_driver),
        .key_size = sizeof(struct aortc_key),
        .missing_function = missing_function,
    };
    return plugin_load(path, &camera, error);
}
