#include "rtc/service/handover.h"

#include "base/core/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMAT UINT64_C(0x334e524a43545241) /* "ARTCJRN3"; a new layout needs a new digit */
#define ANY_VERSION(format) ((format) << 8)

enum finding { USABLE, STALE, ANOTHER_USERS, ANOTHER_VERSIONS, ANOTHER_PROGRAMS };

static const char *const objections[] = {
    [ANOTHER_USERS] = "the mirror's journal, but not this user's alone; run `aortc park` as its "
                      "owner, or make the mirror safe by hand and remove it",
    [ANOTHER_VERSIONS] =
        "the journal of a mirror that another version of aortc may have left driven; run that "
        "version's `aortc park`, or make the mirror safe by hand and remove it",
    [ANOTHER_PROGRAMS] = "another program's file; name another socket",
};

/* It names a plugin to load and commands to send, so nobody else may have written it. */
static enum finding inspect(int file)
{
    struct stat found;
    uint64_t format = 0;
    if (fstat(file, &found) != 0 || pread(file, &format, sizeof format, 0) < 0 ||
        (format && ANY_VERSION(format) != ANY_VERSION(FORMAT)))
        return ANOTHER_PROGRAMS;
    if (!format)
        return STALE;
    if (found.st_uid != geteuid() || found.st_mode & (S_IWGRP | S_IWOTH))
        return ANOTHER_USERS;
    return format == FORMAT && found.st_size == sizeof(struct handover) ? USABLE : ANOTHER_VERSIONS;
}

static int open_file(const char *path, struct error *error)
{
    int file = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    enum finding finding = file < 0 ? STALE : inspect(file);
    if (finding == USABLE)
        return file;
    if (file >= 0)
        close(file);
    if (finding != STALE) {
        error_runtime(error, "%s is %s", path, objections[finding]);
        return -1;
    }
    unlink(path);
    file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    /* Reserved now: a full folder would otherwise be a SIGBUS in the running loop. */
    if (file >= 0 && (errno = posix_fallocate(file, 0, sizeof(struct handover))) == 0)
        return file;
    error_runtime(error, "cannot make the mirror's journal %s: %s", path, strerror(errno));
    if (file >= 0) {
        unlink(path);
        close(file);
    }
    return -1;
}

struct handover *handover_map(const struct instance_lock *instance, struct error *error)
{
    int file = open_file(instance->journal_path, error);
    if (file < 0)
        return NULL;
    void *memory = mmap(NULL, sizeof(struct handover), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED)
        error_runtime(error, "cannot map %s: %s", instance->journal_path, strerror(errno));
    close(file);
    return memory == MAP_FAILED ? NULL : memory;
}

/* Also makes every page present, so that no first write faults in the loop. */
void handover_clear(struct handover *handover)
{
    handover->format = 0;
    memset(&handover->plan, 0, sizeof handover->plan);
    memset(&handover->watch, 0, sizeof handover->watch);
}

void handover_seal(struct handover *handover)
{
    handover->checksum = hash_bytes(HASH_START, &handover->plan, sizeof handover->plan);
    handover->format = FORMAT;
}

bool handover_copy_plan(const struct handover *handover, struct plan *plan, struct error *error)
{
    memcpy(plan, &handover->plan, sizeof *plan);
    return hash_bytes(HASH_START, plan, sizeof *plan) == handover->checksum ||
           error_runtime(error, "its limits or its description of the driver are damaged");
}

bool handover_driven(const struct handover *handover)
{
    return handover->format == FORMAT && watch_totals(&handover->watch).attempts > 0;
}
