#include "base/plugin.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* How every descriptor begins. */
struct head {
    uint32_t abi, size;
    const char *name;
    const char *keys; /* each begins with a pointer to its name */
    size_t key_count;
};

static bool check_keys(const struct head *head, const struct plugin_kind *kind, struct error *error)
{
    for (size_t i = 0; i < head->key_count; i++) {
        const char *name = NULL;
        if (head->keys)
            memcpy(&name, head->keys + i * kind->key_size, sizeof name);
        if (!name || !*name)
            return error_input(error,
                               "key %zu of its %zu has no name; correct `keys` or `key_count`",
                               i + 1, head->key_count);
    }
    return true;
}

static bool check_descriptor(const void *descriptor, const struct plugin_kind *kind,
                             struct error *error)
{
    if (!descriptor)
        return error_input(error, "not a %s plugin: it does not export the symbol %s", kind->noun,
                           kind->symbol);
    struct head head;
    memcpy(&head, descriptor, offsetof(struct head, name)); /* all that every ABI promises */
    if (head.abi != kind->abi)
        return error_input(error,
                           "built for %s ABI %u, but this aortc has ABI %u; rebuild it with this "
                           "version's aortc_%s.h",
                           kind->noun, head.abi, kind->abi, kind->noun);
    if (head.size < kind->size)
        return error_input(error,
                           "its descriptor has %u bytes, but needs at least %zu; set `size` to "
                           "sizeof(struct %s)",
                           head.size, kind->size, kind->symbol);
    memcpy(&head, descriptor, sizeof head);
    if (!check_keys(&head, kind, error))
        return false;
    const char *missing = head.name ? kind->missing_function(descriptor) : "name";
    if (missing)
        return error_input(error, "its descriptor lacks `%s`; add it to %s", missing, kind->symbol);
    return true;
}

static void *open_library(const char *path, struct error *error)
{
    char resolved[PATH_MAX]; /* dlopen would look for a bare name among the system's libraries */
    if (!realpath(path, resolved)) {
        error_format(error, ERROR_INPUT, "%s; give the path of a shared library", strerror(errno));
        return NULL;
    }
    /* RTLD_NOW, so that no real-time thread ever enters the dynamic linker. */
    void *library = dlopen(resolved, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        error_format(error, ERROR_INPUT, "cannot be loaded as a shared library (%s)", dlerror());
    return library;
}

const void *plugin_load(const char *path, const struct plugin_kind *kind, struct error *error)
{
    void *library = open_library(path, error);
    if (library) {
        const void *descriptor = dlsym(library, kind->symbol);
        if (check_descriptor(descriptor, kind, error))
            return descriptor;
        dlclose(library);
    }
    error_format_prefix(error, "%s: ", path);
    return NULL;
}

void plugin_format(char *text, size_t room, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, room, format, arguments);
    va_end(arguments);
}
