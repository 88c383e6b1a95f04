#include "rtc/setup/clashes.h"

#include "base/udp.h"

#include <strings.h>

/* The key by which two cameras clash, or NULL. Files and rings may have several readers. */
static const char *clashing_key(const struct config *config, const struct camera_device *one,
                                const struct camera_device *other)
{
    const struct aortc_camera_driver *driver = one->camera.driver;
    bool udp = driver == &camera_udp_driver;
    if (driver != other->camera.driver || !(udp || driver == &camera_aravis_driver))
        return NULL;
    const char *key = udp ? "listen" : "address";
    const char *a = config_text(config, CONFIG_KEY(one->section, key));
    const char *b = config_text(config, CONFIG_KEY(other->section, key));
    return a && b && (udp ? udp_addresses_clash(a, b) : strcasecmp(a, b) == 0) ? key : NULL;
}

bool clashes_check_camera(const struct setup *setup, int index, struct error *error)
{
    const struct camera_device *cameras = setup->devices.cameras;
    for (int i = 0; i < index; i++) {
        const char *key = clashing_key(setup->config, &cameras[i], &cameras[index]);
        if (!key)
            continue;
        error_input(error, "[%s] has this address already; give each camera its own",
                    cameras[i].section);
        return config_blame(setup->config, CONFIG_KEY(cameras[index].section, key), error);
    }
    return true;
}

bool clashes_check_mirror(const struct setup *setup, int index, struct error *error)
{
    const struct mirror_device *mirrors = setup->devices.mirrors;
    struct mirror_identity own, earlier;
    if (index == 0 || !devices_mirror_identity(&mirrors[index], setup->config, &own))
        return true;
    for (int i = 0; i < index; i++) {
        if (!devices_mirror_identity(&mirrors[i], setup->config, &earlier) ||
            earlier.hash != own.hash)
            continue;
        error_input(error, "[%s] has this mirror already (%s); give each section its own",
                    mirrors[i].section, own.device);
        return config_blame(setup->config, CONFIG_KEY(mirrors[index].section, "driver"), error);
    }
    return true;
}
