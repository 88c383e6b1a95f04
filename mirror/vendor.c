#include "mirror/vendor.h"

#include "base/os/plugin.h"

#include <ctype.h>
#include <dlfcn.h>
#include <math.h>
#include <string.h>

#define LONGEST_SERIAL 63

const struct aortc_key vendor_keys[VENDOR_KEYS] = {
    [VENDOR_KEY_SERIAL] = {"serial", AORTC_KEY_TEXT, .help = "The mirror's serial number"},
    [VENDOR_KEY_LIBRARY] = {"library", AORTC_KEY_PATH, 0, "",
                            .help = "The vendor's library, if the system does not find it"},
};

int vendor_load(const struct aortc_mirror_setup *setup, const char *soname,
                const struct vendor_function *functions, size_t count, struct aortc_error *error)
{
    const char *path = setup->values[VENDOR_KEY_LIBRARY].text;
    int key = *path ? VENDOR_KEY_LIBRARY : PLUGIN_NO_KEY;
    /* Bound now, so that `send` never enters the dynamic linker. It may leave threads behind, so it
     * is never unloaded. */
    void *library = dlopen(*path ? path : soname, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return plugin_error(error, key,
                            "cannot load the vendor's library %s (%.250s); install the SDK, and if "
                            "`ldconfig -p` does not list it, give its path as `library`",
                            soname, dlerror());
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(library, functions[i].name);
        if (!function && !functions[i].optional)
            return plugin_error(error, key, "%.250s has no function %s; it must be the SDK's %s",
                                *path ? path : soname, functions[i].name, soname);
        memcpy(functions[i].pointer, &function, sizeof function);
    }
    return 0;
}

int vendor_describe(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    size_t length = strlen(setup->values[VENDOR_KEY_SERIAL].text);
    if (length < 1 || length > LONGEST_SERIAL)
        return plugin_error(error, VENDOR_KEY_SERIAL,
                            "must have 1 to %d characters; copy it from the mirror's label",
                            LONGEST_SERIAL);
    return 0;
}

int vendor_identify(const char *vendor, const struct aortc_mirror_setup *setup, char *name,
                    size_t size)
{
    plugin_format(name, size, "%s %s", vendor, setup->values[VENDOR_KEY_SERIAL].text);
    for (char *at = name + strnlen(name, strlen(vendor)); *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return 0;
}

int vendor_take_count(struct aortc_mirror_setup *setup, double count, int most,
                      struct aortc_error *error)
{
    if (!(count >= 1 && count <= most) || count != floor(count))
        return plugin_error(
            error, VENDOR_KEY_SERIAL,
            "the SDK gives %g actuators, not 1 to %d; check its files for this mirror", count,
            most);
    setup->actuators = (int)count;
    return 0;
}
