#include "tools/monitor/system.h"

#include "base/core/hash.h"
#include "base/files/array_file.h"
#include "base/files/array_name.h"

#include <stdlib.h>
#include <sys/stat.h>

bool system_read(struct system *system, json_t *status, const json_t *geometry, struct error *error)
{
    system->status = json_incref(status);
    if (!layout_from_json(&system->layout, status, geometry, error))
        return false;
    for (int i = 0; i < system->layout.mirror_count; i++) {
        struct layout_mirror *mirror = &system->layout.mirrors[i];
        if (mirror->actuators && !mirror->occupants)
            layout_guess_map(mirror);
    }
    return true;
}

void system_free(struct system *system)
{
    layout_free(&system->layout);
    json_decref(system->status);
    json_decref(system->keys);
    *system = (struct system){0};
}

json_t *system_index_keys(const json_t *reply)
{
    json_t *keys = json_object(), *key;
    size_t i;
    json_array_foreach (json_object_get(reply, "keys"), i, key)
        json_object_set(keys, json_member_text(key, "key"), key);
    return keys;
}

json_t *system_value(const struct system *system, const char *section, const char *device,
                     const char *key)
{
    char name[256];
    snprintf(name, sizeof name, "%s.%s%s%s", section, device, *device ? "." : "", key);
    return json_object_get(json_object_get(system->keys, name), "value");
}

uint64_t system_file_stamp(const json_t *value)
{
    struct stat about;
    const char *path = json_string_value(value);
    if (!path || stat(array_name_split(path).file, &about) != 0 || !S_ISREG(about.st_mode))
        return 0;
    char facts[128];
    snprintf(facts, sizeof facts, "%ju %ju %jd %jd.%ld", (uintmax_t)about.st_dev,
             (uintmax_t)about.st_ino, (intmax_t)about.st_size, (intmax_t)about.st_mtim.tv_sec,
             about.st_mtim.tv_nsec);
    return hash_text(hash_text(HASH_START, path), facts) | 1;
}

const float *system_keep_array(struct kept_array *kept, const json_t *value, size_t count)
{
    uint64_t stamp = system_file_stamp(value);
    if (stamp != kept->stamp) {
        array_free(&kept->array);
        if (stamp &&
            (!array_read(&kept->array, json_string_value(value), count, &(struct error){0}) ||
             array_count(&kept->array) != count))
            array_free(&kept->array);
    }
    kept->stamp = stamp;
    return kept->array.values;
}
