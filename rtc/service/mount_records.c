#include "rtc/service/mount_records.h"

#include "base/core/hash.h"
#include "base/core/json.h"
#include "base/core/log.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct contents {
    uint64_t owners[MAX_MIRRORS]; /* whose each record is */
    struct mount_record records[MAX_MIRRORS];
};

/* It says where to send a telescope, so nobody else may have written it. Sets errno on failure. */
static struct contents *map(const char *name)
{
    struct stat about;
    void *memory = MAP_FAILED;
    int file = shm_open(name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        return NULL;
    if (fstat(file, &about) != 0 || about.st_uid != geteuid() || about.st_mode & 022)
        errno = EACCES;
    else if ((errno = posix_fallocate(file, 0, sizeof(struct contents))) == 0)
        memory = mmap(NULL, sizeof(struct contents), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_POPULATE, file, 0);
    close(file);
    return memory == MAP_FAILED ? NULL : memory;
}

static uint64_t owner_of(const struct setup *setup, int mirror)
{
    const char *section = config_section(setup->config, CONFIG_MIRROR, mirror);
    char sizes[48];
    snprintf(sizes, sizeof sizes, " %zu %d ", sizeof(struct contents),
             setup->geometry.mirrors[mirror].actuators);
    uint64_t hash = hash_text(hash_text(HASH_START, section), sizes);
    return hash_text(hash, config_text(setup->config, CONFIG_KEY(section, "driver")));
}

/* Sections may have changed their order since. */
static void recall(struct contents *now, const struct contents *before, const struct setup *setup,
                   int mirror)
{
    now->owners[mirror] = owner_of(setup, mirror);
    for (int i = 0; i < MAX_MIRRORS; i++)
        if (before->owners[i] == now->owners[mirror])
            memcpy(&now->records[mirror], &before->records[i], sizeof *now->records);
    if (now->records[mirror].commands)
        log_info("[%s] goes on from where the last service left it",
                 config_section(setup->config, CONFIG_MIRROR, mirror));
}

bool mount_records_open(struct mount_record **records, const struct setup *setup,
                        const struct instance_lock *instance, struct error *error)
{
    char name[INSTANCE_LOCK_NAME_BYTES + sizeof "-mounts"];
    *records = NULL;
    if (!setup->geometry.limits.mounts)
        return true;
    snprintf(name, sizeof name, "%s-mounts", instance->records_name);
    struct contents *file = map(name), now = {0};
    if (!file)
        return error_runtime(error, "cannot keep the mounts' positions in /dev/shm%s: %s", name,
                             strerror(errno));
    for (int mirror = 0; mirror < setup->devices.mirror_count; mirror++)
        if (guard_is_mount(&setup->geometry.limits, mirror))
            recall(&now, file, setup, mirror);
    memcpy(file, &now, sizeof now);
    *records = file->records;
    return true;
}

static json_t *list_axes(const _Atomic float *values, int count)
{
    json_t *list = json_array();
    for (int axis = 0; axis < count; axis++)
        json_array_append_new(list, json_from_number(values[axis]));
    return list;
}

void mount_records_report(json_t *status, const struct mount_record *records,
                          const struct setup *setup)
{
    for (int mirror = 0; mirror < setup->devices.mirror_count; mirror++) {
        if (!guard_is_mount(&setup->geometry.limits, mirror))
            continue;
        const struct mount_record *record = &records[mirror];
        int axes = setup->geometry.mirrors[mirror].actuators;
        bool at_limit = record->at_limit;
        json_object_update_new(json_array_get(json_object_get(status, "mirrors"), mirror),
                               json_pack("{sososb}", "position", list_axes(record->position, axes),
                                         "load", list_axes(record->load, axes), "at_limit",
                                         at_limit));
        if (at_limit)
            json_array_append_new(
                json_object_get(status, "warnings"),
                json_sprintf("[%s] is at a limit, and takes no more over; see that it moves, and "
                             "that the telescope tracks",
                             config_section(setup->config, CONFIG_MIRROR, mirror)));
    }
}
