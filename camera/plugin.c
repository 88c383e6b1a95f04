#include "camera/camera.h"

#include "base/os/plugin.h"
#include "camera/loan.h"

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

/* A plugin looks at that memory too, and has no defence of its own against a file that is cut. */
enum aortc_read_result camera_take_frame(const struct camera *camera, struct aortc_frame *frame,
                                         struct aortc_loan *loan, const struct aortc_memory *held)
{
    if (!camera->driver->lend)
        return camera->driver->read(camera->device, frame, CAMERA_READ_TIMEOUT_NS);
    loan_enter(held);
    enum aortc_read_result result =
        camera->driver->lend(camera->device, frame, loan, CAMERA_READ_TIMEOUT_NS);
    mapping_leave();
    return result;
}
