#include "base/layout/geometry.h"

#include "base/core/hash.h"

#include <inttypes.h>
#include <stdio.h>

static struct geometry_hash as_text(uint64_t hash)
{
    struct geometry_hash result;
    snprintf(result.text, sizeof result.text, "%016" PRIx64, hash);
    return result;
}

/* Of a text, so that it is the same on any machine. */
struct geometry_hash geometry_hash_sensor(enum sensor_method method, const struct box *boxes,
                                          int count)
{
    uint64_t hash = hash_text(HASH_START, sensor_methods[method].name);
    for (const struct box *box = boxes; count-- > 0; box++) {
        char row[64];
        snprintf(row, sizeof row, ";%d,%d,%d,%d", box->x, box->y, box->width, box->height);
        hash = hash_text(hash, row);
    }
    return as_text(hash);
}

struct geometry_hash geometry_hash_joined(const struct geometry_hash *sensors, int count)
{
    uint64_t hash = HASH_START;
    for (int i = 0; i < count; i++)
        hash = hash_text(hash, sensors[i].text);
    return count == 1 ? sensors[0] : as_text(hash);
}

const char *geometry_type_name(enum sensor_method method)
{
    return sensor_is_pyramid(method) ? "pyramid" : "shack-hartmann";
}

const char *geometry_method_name(enum sensor_method method)
{
    return sensor_methods[method].name;
}

int geometry_find_method(const char *name)
{
    for (size_t method = 0; method < SENSOR_METHODS; method++)
        if (strcmp(name, sensor_methods[method].name) == 0)
            return (int)method;
    return -1;
}
