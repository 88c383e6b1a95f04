#include "mirror/mirror.h"

#include "base/os/plugin.h"

static const char *missing_function(const void *descriptor)
{
    const struct aortc_mirror_driver *driver = descriptor;
    return !driver->open ? "open" : !driver->send ? "send" : !driver->close ? "close" : NULL;
}

const struct aortc_mirror_driver *mirror_load_plugin(const char *path, struct error *error)
{
    static const struct plugin_kind mirror = {
        .noun = "mirror",
        .symbol = "aortc_mirror_driver",
        .abi = AORTC_MIRROR_ABI,
        .least_size = offsetof(struct aortc_mirror_driver, identify),
        .size = sizeof(struct aortc_mirror_driver),
        .key_size = sizeof(struct aortc_key),
        .missing_function = missing_function,
    };
    return plugin_load(path, &mirror, error);
}
