/* The `shm` mirror writes its commands to a ring, for another program. The ring outlives the
 * driver, so that a reader also sees the guardian's commands. docs/reference/mirrors.md has the
 * entry. */
#include "mirror/mirror.h"

#include "base/core/common.h"
#include "base/os/clock.h"
#include "base/os/memory.h"
#include "base/os/plugin.h"
#include "base/telemetry/group.h"
#include "base/telemetry/ring_foreign.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

struct entry {
    uint64_t frame, count;
    int64_t sent_ns;
    alignas(CACHE_LINE) float values[];
};

struct shm_mirror {
    struct ring *ring;
    size_t command_bytes; /* our own, as others can write to the ring's header */
};

enum { KEY_RING, KEY_CAPACITY, KEY_GROUP };

static const struct aortc_key keys[] = {
    [KEY_RING] = {"ring", AORTC_KEY_TEXT, .help = "The ring of commands, by its name in /dev/shm"},
    [KEY_CAPACITY] = {"capacity", AORTC_KEY_INTEGER, 0, "256", 2, 65536, "commands",
                      "How many the ring holds"},
    [KEY_GROUP] = {"group", AORTC_KEY_TEXT, 0, "", .help = "A group that may read the ring too"},
};

static int parse_name(const struct aortc_mirror_setup *setup, struct ring_name *name,
                      struct aortc_error *error)
{
    struct error cause;
    if (!ring_parse_name(name, setup->values[KEY_RING].text, &cause))
        return plugin_error(error, KEY_RING, "%s", cause.text);
    return 0;
}

static int shm_describe(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    struct ring_name name;
    return parse_name(setup, &name, error);
}

static int shm_identify(const struct aortc_mirror_setup *setup, char *name, size_t size,
                        struct aortc_error *error)
{
    struct ring_name ring;
    if (parse_name(setup, &ring, error) != 0)
        return -1;
    plugin_format(name, size, "shm %s", ring.text);
    return 0;
}

static int prepare(struct shm_mirror *mirror, const struct aortc_mirror_setup *setup,
                   struct aortc_error *error)
{
    struct ring_name name;
    struct error cause;
    if (!mirror)
        return plugin_error(error, PLUGIN_NO_KEY, "out of memory");
    if (parse_name(setup, &name, error) != 0)
        return -1;
    gid_t group;
    if (!group_find(setup->values[KEY_GROUP].text, &group, &cause))
        return plugin_error(error, KEY_GROUP, "%s", cause.text);
    mirror->command_bytes = setup->actuators * sizeof(float);
    struct ring_spec spec = {name.text,
                             group,
                             sizeof(struct entry) + mirror->command_bytes,
                             (size_t)setup->values[KEY_CAPACITY].number,
                             {.actuators = setup->actuators}};
    mirror->ring = ring_resume(&spec, &cause);
    if (!mirror->ring)
        return plugin_error(error, KEY_RING, "%s; see to that, or choose another name", cause.text);
    return 0;
}

static void *shm_open_mirror(struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    struct shm_mirror *mirror = memory_zeroed(1, sizeof *mirror);
    if (prepare(mirror, setup, error) == 0)
        return mirror;
    free(mirror);
    return NULL;
}

static int shm_send(void *device, const struct aortc_command *command)
{
    struct shm_mirror *mirror = device;
    struct entry *entry = ring_begin(mirror->ring);
    entry->frame = command->frame;
    entry->count = command->count;
    entry->sent_ns = clock_now_ns();
    memcpy(entry->values, command->values, mirror->command_bytes);
    ring_commit(mirror->ring);
    return 0;
}

void mirror_shm_restore_name(const void *device)
{
    ring_restore_name(((const struct shm_mirror *)device)->ring);
}

static void shm_close(void *device)
{
    struct shm_mirror *mirror = device;
    ring_close(mirror->ring);
    free(mirror);
}

const struct aortc_mirror_driver mirror_shm_driver = {
    .abi = AORTC_MIRROR_ABI,
    .size = sizeof mirror_shm_driver,
    .name = "shm",
    .keys = keys,
    .key_count = COUNT_OF(keys),
    .has_default_limits = 1,
    .describe = shm_describe,
    .open = shm_open_mirror,
    .send = shm_send,
    .close = shm_close,
    .identify = shm_identify,
};
