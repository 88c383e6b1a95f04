/* What camera and mirror drivers have in common: being loaded, and saying why they failed. */
#pragma once

#include "base/core/error.h"

#include <stddef.h>
#include <stdint.h>

struct plugin_kind {
    const char *noun;   /* "camera" */
    const char *symbol; /* of the descriptor */
    uint32_t abi;
    size_t least_size; /* of a descriptor of that ABI; it must never grow */
    size_t size;       /* of this version's */
    size_t key_size;   /* of one entry in its list of keys */

    /* The name of a function that the descriptor needs and lacks, or NULL. */
    const char *(*missing_function)(const void *descriptor);
};

/* Returns the checked descriptor, with zeros for the members that are newer than the plugin. It
 * and the library stay for the life of the process. */
const void *plugin_load(const char *path, const struct plugin_kind *kind, struct error *error);

#define PLUGIN_NO_KEY (-1)

void plugin_format(char *text, size_t room, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static inline int plugin_failed(void)
{
    return -1;
}

/* For built-in drivers: fills a struct aortc_error, and yields -1 for `return plugin_error(...)`.
 */
#define plugin_error(error, key_index, ...)                                                        \
    ((error)->key = (key_index), plugin_format((error)->text, sizeof(error)->text, __VA_ARGS__),   \
     plugin_failed())
