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

static bool refuse_taken(const struct claim *claim, struct error *error)
{
    return error_runtime(
        error,
        "a service is already running at %s; `aortc ctl stop` parks its mirror and ends it, "
        "and a second one needs another socket",
        claim->address.sun_path);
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
static bool take_lock(struct claim *claim, struct error *error)
{
    while (claim->lock < 0) {
        int file = open(claim->lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
        if (file < 0)
            return error_input(
                error,
                "cannot make %s: %s; with this key or $AORTC_SOCKET, name a socket in "
                "a folder that exists and that you may write to",
                claim->lock_path, strerror(errno));
        struct stat held = {0};
        int failure = lock_bytes(file);
        if (!failure && fstat(file, &held) != 0)
            failure = errno;
        if (!failure && held.st_nlink > 0 && held.st_size == 0) {
            claim->lock = file;
            break;
        }
        close(file);
        if (failure == EWOULDBLOCK)
            return refuse_taken(claim, error);
        if (failure || held.st_size > 0)
            return error_runtime(error, "cannot lock %s: %s; name another socket", claim->lock_path,
                                 failure ? strerror(failure) : "it is another program's file");
    }
    return true;
}

/* The lock's file may have been cleaned away, or the socket may be another program's. */
static bool check_vacant(const struct claim *claim, struct error *error)
{
    const char *path = claim->address.sun_path;
    struct stat found;
    if (lstat(path, &found) != 0)
        return true;
    if (!S_ISSOCK(found.st_mode))
        return error_input(error, "%s exists and is not a socket; name another path", path);
    int connection = endpoint_connect(&claim->address);
    if (connection < 0)
        return errno == ECONNREFUSED || errno == ENOENT ||
               error_runtime(error, "%s may be in use (%s); name another socket", path,
                             strerror(errno));
    close(connection);
    return refuse_taken(claim, error);
}

/* The output thread writes the journal through a mapping. On a disk, each write-back would stall
 * it, and after a power cut the file would show an old command as the newest. */
static void name_journal(struct claim *claim, uint64_t hash)
{
    struct statfs folder;
    char *path = claim->journal_path;
    if (fstatfs(claim->lock, &folder) == 0 && folder.f_type == TMPFS_MAGIC)
        snprintf(path, sizeof claim->journal_path, "%s.journal", claim->address.sun_path);
    else
        snprintf(path, sizeof claim->journal_path, "/dev/shm/aortc-%016" PRIx64 "-journal", hash);
}

/* From the real path, so that every spelling of one socket has the same rings. */
static bool name_rings(struct claim *claim, struct error *error)
{
    char path[PATH_MAX];
    if (!realpath(claim->lock_path, path))
        return error_runtime(error, "cannot resolve %s: %s", claim->lock_path, strerror(errno));
    uint64_t hash = hash_text(HASH_START, path);
    name_journal(claim, hash);
    snprintf(claim->records_name, CLAIM_NAME_BYTES, "/aortc-%016" PRIx64 "-records", hash);
    snprintf(claim->pixels_name, CLAIM_NAME_BYTES, "/aortc-%016" PRIx64 "-pixels", hash);
    return true;
}

bool claim_take(struct claim *claim, const char *path, gid_t group, struct error *error)
{
    *claim = (struct claim){.group = group, .lock = -1, .listener = -1};
    if (!endpoint_address(&claim->address, path, error))
        return false;
    if (strcmp(claim->address.sun_path, ENDPOINT_SYSTEM_PATH) == 0)
        mkdir(dirname((char[]){ENDPOINT_SYSTEM_PATH}), 0755); /* the lock reports a failure */
    snprintf(claim->lock_path, sizeof claim->lock_path, "%s.lock", claim->address.sun_path);
    return take_lock(claim, error) && check_vacant(claim, error) && name_rings(claim, error);
}

/* The file is born with the socket's own mode, and nobody can connect before listen(). */
static bool bind_privately(const struct claim *claim, int listener)
{
    const char *path = claim->address.sun_path;
    bool shared = claim->group != RING_NO_GROUP;
    return fchmod(listener, 0600) == 0 &&
           bind(listener, (const void *)&claim->address, sizeof claim->address) == 0 &&
           (!shared || lchown(path, -1, claim->group) == 0) &&
           chmod(path, shared ? 0660 : 0600) == 0 && listen(listener, SOMAXCONN) == 0;
}

bool claim_listen(struct claim *claim, struct error *error)
{
    if (!check_vacant(claim, error))
        return false;
    unlink(claim->address.sun_path);
    claim->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return (claim->listener >= 0 && bind_privately(claim, claim->listener)) ||
           error_runtime(error, "cannot listen at %s: %s", claim->address.sun_path,
                         strerror(errno));
}

static bool still_held(const struct claim *claim)
{
    struct stat lock;
    return claim->lock >= 0 && fstat(claim->lock, &lock) == 0 && lock.st_nlink > 0;
}

static void move_descriptor(int *to, int from)
{
    close(*to);
    *to = from;
}

bool claim_restore(struct claim *claim)
{
    struct error unused;
    struct claim fresh = *claim;
    fresh.lock = fresh.listener = -1;
    if (still_held(claim) && access(claim->address.sun_path, F_OK) == 0)
        return true;
    if (!still_held(claim)) {
        if (!take_lock(&fresh, &unused))
            return false;
        move_descriptor(&claim->lock, fresh.lock);
    }
    if (claim_listen(&fresh, &unused))
        move_descriptor(&claim->listener, fresh.listener);
    else if (fresh.listener >= 0)
        close(fresh.listener);
    return true;
}

void claim_sweep(const struct claim *claim, bool journal_too)
{
    struct stat found;
    if (!still_held(claim))
        return;
    if (lstat(claim->address.sun_path, &found) == 0 && S_ISSOCK(found.st_mode))
        unlink(claim->address.sun_path);
    shm_unlink(claim->records_name);
    shm_unlink(claim->pixels_name);
    if (journal_too)
        unlink(claim->journal_path);
}

void claim_release(struct claim *claim)
{
    if (claim->listener >= 0) {
        unlink(claim->address.sun_path);
        close(claim->listener);
    }
    if (still_held(claim))
        unlink(claim->lock_path);
    if (claim->lock >= 0)
        close(claim->lock);
    claim->listener = claim->lock = -1;
}
