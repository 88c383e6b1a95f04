#include "base/os/plugin.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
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

static bool check_version(const void *descriptor, const struct plugin_kind *kind,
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
    if (head.size < kind->least_size)
        return error_input(error,
                           "its descriptor has %u bytes, but needs at least %zu; set `size` to "
                           "sizeof(struct %s)",
                           head.size, kind->least_size, kind->symbol);
    return true;
}

/* An older plugin's descriptor is shorter than ours, and what follows it is not its own. */
static const void *lengthen(const void *descriptor, const struct plugin_kind *kind,
                            struct error *error)
{
    static struct copy {
        struct copy *next;
        void *members[];
    } * _Atomic copies; /* never freed, like the libraries */
    struct head head;
    memcpy(&head, descriptor, offsetof(struct head, name));
    if (head.size >= kind->size)
        return descriptor;
    struct copy *copy = calloc(1, sizeof *copy + kind->size);
    if (!copy) {
        (void)error_no_memory(error);
        return NULL;
    }
    copy->next = atomic_exchange(&copies, copy);
    return memcpy(copy->members, descriptor, head.size - head.size % sizeof(void *));
}

static bool check_members(const void *descriptor, const struct plugin_kind *kind,
                          struct error *error)
{
    struct head head;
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
        descriptor =
            check_version(descriptor, kind, error) ? lengthen(descriptor, kind, error) : NULL;
        if (descriptor && check_members(descriptor, kind, error))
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
