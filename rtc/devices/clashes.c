#include "rtc/devices/clashes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool agree(const struct config *config, const struct camera_device *one,
                  const struct camera_device *other, const char *key,
                  bool (*same)(const char *, const char *))
{
    const char *a = config_text(config, CONFIG_KEY(one->section, key));
    const char *b = config_text(config, CONFIG_KEY(other->section, key));
    return !a || !b ? a == b : same ? same(a, b) : strcmp(a, b) == 0;
}

/* The key by which two cameras clash, or NULL. Files and rings may have several readers. */
static const char *clashing_key(const struct config *config, const struct camera_device *one,
                                const struct camera_device *other)
{
    struct camera_row row = devices_camera_row(one->camera.driver);
    bool clash = row.device_key && row.driver == other->camera.driver &&
                 agree(config, one, other, row.device_key, row.same_device) &&
                 (!row.producer_key || agree(config, one, other, row.producer_key, NULL));
    return clash ? row.device_key : NULL;
}

bool clashes_check_camera(const struct devices *devices, const struct config *config, int index,
                          struct error *error)
{
    const struct camera_device *cameras = devices->cameras;
    for (int i = 0; i < index; i++) {
        const char *key = clashing_key(config, &cameras[i], &cameras[index]);
        if (!key)
            continue;
        error_input(error, "[%s] has this %s already; give each camera its own", cameras[i].section,
                    strcmp(key, "device") == 0 ? key : "address");
        return config_blame(config, CONFIG_KEY(cameras[index].section, key), error);
    }
    return true;
}

static bool check_windows(const struct config *config, const struct mirror_device *earlier,
                          const struct mirror_device *mirror, struct error *error)
{
    if (earlier->driver != &mirror_mmap_driver || mirror->driver != &mirror_mmap_driver)
        return true;
    struct mmap_bytes *one = devices_mirror_bytes(earlier, config);
    struct mmap_bytes *other = devices_mirror_bytes(mirror, config);
    uint64_t byte;
    bool known = one && other, shared = known && mmap_share_byte(one, other, &byte);
    free(one);
    free(other);
    if (!shared)
        return known || error_no_memory(error);
    error_input(error,
                "[%s] writes byte %#" PRIx64 " of this window too; give each mirror its own "
                "samples and strobe, with offset, stride, order and strobe",
                earlier->section, byte);
    return config_blame(config, CONFIG_KEY(mirror->section, "path"), error);
}

bool clashes_check_mirror(const struct devices *devices, const struct config *config, int index,
                          struct error *error)
{
    const struct mirror_device *mirrors = devices->mirrors;
    struct mirror_identity own, earlier;
    for (int i = 0; i < index; i++)
        if (!check_windows(config, &mirrors[i], &mirrors[index], error))
            return false;
    if (index == 0 || !devices_mirror_identity(&mirrors[index], config, &own))
        return true;
    for (int i = 0; i < index; i++) {
        if (!devices_mirror_identity(&mirrors[i], config, &earlier) || earlier.hash != own.hash)
            continue;
        error_input(error, "[%s] has this mirror already (%s); give each section its own",
                    mirrors[i].section, own.device);
        return config_blame(config, CONFIG_KEY(mirrors[index].section, "driver"), error);
    }
    return true;
}
