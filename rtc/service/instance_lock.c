#include "rtc/service/instance_lock.h"

#include "base/core/hash.h"
#include "base/os/clock.h"
#include "base/telemetry/ring.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define ORPHAN_PATIENCE_NS (20 * NS_PER_S)

static bool refuse_taken(const struct instance_lock *instance, struct error *error)
{
    return error_runtime(
        error,
        "a service is already running at %s; `aortc ctl stop` parks its mirror and ends it, "
        "and a second one needs another socket",
        instance->address.sun_path);
}

/* The first byte is locked by this process alone, and the second by its child too. So whoever gets
 * the first but not the second has met a loop without a guardian. Returns 0 or an errno. */
static int lock_bytes(int file)
{
    if (fcntl(file, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = 1}) != 0)
        return errno;
    int64_t end_ns = clock_now_ns() + ORPHAN_PATIENCE_NS;
    while (fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK, .l_start = 1, .l_len = 1})) {
        if (errno != EAGAIN || clock_now_ns() > end_ns)
            return errno;
        clock_sleep_until(clock_now_ns() + 10 * NS_PER_MS);
    }
    return 0;
}

/* The kernel drops the lock however the process ends. A service that is leaving removes the file,
 * so a lock counts only on the file that is still there. */
static bool take_lock(struct instance_lock *instance, struct error *error)
{
    while (instance->lock < 0) {
        int file = open(instance->lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
        if (file < 0)
            return error_input(
                error,
                "cannot make %s: %s; with this key or $AORTC_SOCKET, name a socket in "
                "a folder that exists and that you may write to",
                instance->lock_path, strerror(errno));
        struct stat held = {0};
        int failure = lock_bytes(file);
        if (!failure && fstat(file, &held) != 0)
            failure = errno;
        if (!failure && held.st_nlink > 0 && held.st_size == 0) {
            instance->lock = file;
            break;
        }
        close(file);
        if (failure == EWOULDBLOCK)
            return refuse_taken(instance, error);
        if (failure || held.st_size > 0)
            return error_runtime(error, "cannot lock %s: %s; name another socket",
                                 instance->lock_path,
                                 failure ? strerror(failure) : "it is another program's file");
    }
    return true;
}

/* The lock's file may have been cleaned away, or the socket may be another program's. */
static bool check_vacant(const struct instance_lock *instance, struct error *error)
{
    const char *path = instance->address.sun_path;
    struct stat found;
    if (lstat(path, &found) != 0)
        return true;
    if (!S_ISSOCK(found.st_mode))
        return error_input(error, "%s exists and is not a socket; name another path", path);
    int connection = endpoint_connect(&instance->address);
    if (connection < 0)
        return errno == ECONNREFUSED || errno == ENOENT ||
               error_runtime(error, "%s may be in use (%s); name another socket", path,
                             strerror(errno));
    close(connection);
    return refuse_taken(instance, error);
}

/* The output thread writes the journal through a mapping. On a disk, each write-back would stall
 * it, and after a power cut the file would show an old command as the newest. */
static void name_journal(struct instance_lock *instance, uint64_t hash)
{
    struct statfs folder;
    char *path = instance->journal_path;
    if (fstatfs(instance->lock, &folder) == 0 && folder.f_type == TMPFS_MAGIC)
        snprintf(path, sizeof instance->journal_path, "%s.journal", instance->address.sun_path);
    else
        snprintf(path, sizeof instance->journal_path, "/dev/shm/aortc-%016" PRIx64 "-journal",
                 hash);
}

/* From the real path, so that every spelling of one socket has the same rings. */
static bool name_rings(struct instance_lock *instance, struct error *error)
{
    char path[PATH_MAX];
    if (!realpath(instance->lock_path, path))
        return error_runtime(error, "cannot resolve %s: %s", instance->lock_path, strerror(errno));
    uint64_t hash = hash_text(HASH_START, path);
    name_journal(instance, hash);
    snprintf(instance->records_name, INSTANCE_LOCK_NAME_BYTES, "/aortc-%016" PRIx64 "-records",
             hash);
    snprintf(instance->pixels_name, INSTANCE_LOCK_NAME_BYTES, "/aortc-%016" PRIx64 "-pixels", hash);
    snprintf(instance->events_name, INSTANCE_LOCK_NAME_BYTES, "/aortc-%016" PRIx64 "-events", hash);
    return true;
}

bool instance_lock_take(struct instance_lock *instance, const char *path, gid_t group,
                        struct error *error)
{
    *instance = (struct instance_lock){.group = group, .lock = -1, .listener = -1};
    if (!endpoint_address(&instance->address, path, error))
        return false;
    if (strcmp(instance->address.sun_path, ENDPOINT_SYSTEM_PATH) == 0)
        mkdir(dirname((char[]){ENDPOINT_SYSTEM_PATH}), 0755); /* the lock reports a failure */
    snprintf(instance->lock_path, sizeof instance->lock_path, "%s.lock",
             instance->address.sun_path);
    return take_lock(instance, error) && check_vacant(instance, error) &&
           name_rings(instance, error);
}

/* The file is born with the socket's own mode, and nobody can connect before listen(). */
static bool bind_privately(const struct instance_lock *instance, int listener)
{
    const char *path = instance->address.sun_path;
    bool shared = instance->group != RING_NO_GROUP;
    return fchmod(listener, 0600) == 0 &&
           bind(listener, (const void *)&instance->address, sizeof instance->address) == 0 &&
           (!shared || lchown(path, -1, instance->group) == 0) &&
           chmod(path, shared ? 0660 : 0600) == 0 && listen(listener, SOMAXCONN) == 0;
}

bool instance_lock_listen(struct instance_lock *instance, struct error *error)
{
    if (!check_vacant(instance, error))
        return false;
    unlink(instance->address.sun_path);
    instance->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return (instance->listener >= 0 && bind_privately(instance, instance->listener)) ||
           error_runtime(error, "cannot listen at %s: %s", instance->address.sun_path,
                         strerror(errno));
}

static bool still_held(const struct instance_lock *instance)
{
    struct stat lock;
    return instance->lock >= 0 && fstat(instance->lock, &lock) == 0 && lock.st_nlink > 0;
}

static void move_descriptor(int *to, int from)
{
    close(*to);
    *to = from;
}

bool instance_lock_restore(struct instance_lock *instance)
{
    struct error unused;
    struct instance_lock fresh = *instance;
    fresh.lock = fresh.listener = -1;
    if (still_held(instance) && access(instance->address.sun_path, F_OK) == 0)
        return true;
    if (!still_held(instance)) {
        if (!take_lock(&fresh, &unused))
            return false;
        move_descriptor(&instance->lock, fresh.lock);
    }
    if (instance_lock_listen(&fresh, &unused))
        move_descriptor(&instance->listener, fresh.listener);
    else if (fresh.listener >= 0)
        close(fresh.listener);
    return true;
}

void instance_lock_sweep(const struct instance_lock *instance, bool journal_too)
{
    struct stat found;
    if (!still_held(instance))
        return;
    if (lstat(instance->address.sun_path, &found) == 0 && S_ISSOCK(found.st_mode))
        unlink(instance->address.sun_path);
    shm_unlink(instance->records_name);
    shm_unlink(instance->pixels_name);
    shm_unlink(instance->events_name);
    if (journal_too)
        unlink(instance->journal_path);
}

void instance_lock_release(struct instance_lock *instance)
{
    if (instance->listener >= 0) {
        unlink(instance->address.sun_path);
        close(instance->listener);
    }
    if (still_held(instance))
        unlink(instance->lock_path);
    if (instance->lock >= 0)
        close(instance->lock);
    instance->listener = instance->lock = -1;
}
