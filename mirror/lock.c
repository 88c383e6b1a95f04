#include "mirror/lock.h"

#include "base/core/hash.h"
#include "base/os/clock.h"
#include "base/os/plugin.h"
#include "mirror/mmap_bytes.h"
#include "mirror/mmap_layout.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define PATIENCE_NS NS_PER_S /* for an owner that is just leaving */

int mirror_lock_create(struct error *error)
{
    int lock = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (lock < 0)
        error_runtime(error, "cannot make the mirror's lock: %s", strerror(errno));
    return lock;
}

/* One plugin with the same keys can only mean the same device. */
static uint64_t hash_plugin(const char *path, size_t key_count, const struct aortc_value *values)
{
    uint64_t hash = hash_text(HASH_START, path);
    for (size_t i = 0; i < key_count; i++)
        hash = hash_text(hash_text(hash, "\n"), values[i].text);
    return hash;
}

bool mirror_identify(struct mirror_identity *identity, const char *source,
                     const struct aortc_mirror_driver *driver,
                     const struct aortc_mirror_setup *setup, struct aortc_error *error)
{
    *identity = (struct mirror_identity){0};
    if (driver->identify) {
        if (driver->identify(setup, identity->device, sizeof identity->device - 1, error) != 0)
            return false;
        identity->hash = hash_text(HASH_START, identity->device);
    } else if (*source == '/') {
        snprintf(identity->device, sizeof identity->device, "the %s plugin's", driver->name);
        identity->hash = hash_plugin(source, driver->key_count, setup->values);
    }
    return true;
}

static enum mirror_lock_result bind_name(int lock, uint64_t hash, const char *device,
                                         struct aortc_error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char *name = address.sun_path + 1;
    int length = snprintf(name, sizeof address.sun_path - 1, "aortc-mirror-%016" PRIx64, hash);
    int64_t end_ns = clock_now_ns() + PATIENCE_NS;
    while (bind(lock, (const void *)&address, name + length - (char *)&address) != 0) {
        if (errno != EADDRINUSE) {
            plugin_error(error, PLUGIN_NO_KEY, "cannot lock the mirror: %s", strerror(errno));
            return MIRROR_LOCK_FAILED;
        }
        if (clock_now_ns() > end_ns) {
            plugin_error(error, PLUGIN_NO_KEY,
                         "another service owns this mirror (%s); stop that service first. "
                         "`ss -xap | grep %s` names its processes",
                         device, name);
            return MIRROR_LOCK_BUSY;
        }
        clock_sleep_until(clock_now_ns() + 10 * NS_PER_MS);
    }
    return MIRROR_LOCK_TAKEN;
}

/* The guardian had the lock before the file was opened, and must keep the file's locks too while it
 * parks. So the descriptor is sent to the lock, where it stays unread for just as long. */
static bool deposit(int lock, int file)
{
    struct sockaddr_un address;
    socklen_t size = sizeof address;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof file)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){"", 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    *rights = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &file, sizeof file);
    int link = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (link < 0)
        return false;
    bool sent = listen(lock, 1) == 0 && getsockname(lock, (void *)&address, &size) == 0 &&
                connect(link, (const void *)&address, size) == 0 &&
                sendmsg(link, &message, MSG_NOSIGNAL) == 1;
    close(link);
    return sent;
}

static enum mirror_lock_result lock_bytes(int lock, const struct aortc_mirror_setup *setup,
                                          struct aortc_error *error)
{
    struct mmap_bytes *bytes = mmap_find_bytes(setup, error);
    if (!bytes)
        return MIRROR_LOCK_FAILED;
    int file;
    int64_t end_ns = clock_now_ns() + PATIENCE_NS;
    while ((file = mmap_lock_bytes(bytes)) < 0 && errno == EAGAIN && clock_now_ns() < end_ns)
        clock_sleep_until(clock_now_ns() + 10 * NS_PER_MS);
    int failure = file >= 0 && deposit(lock, file) ? 0 : errno;
    bool busy = file < 0 && failure == EAGAIN;
    if (busy)
        plugin_error(error, MMAP_KEY_PATH,
                     "another service's mirror has some of the bytes that this one would write; "
                     "stop that service, or check offset, stride, order and strobe");
    else if (failure)
        plugin_error(error, MMAP_KEY_PATH,
                     "cannot lock %.250s: %s; it must be writable by this user", bytes->path,
                     strerror(failure));
    if (file >= 0)
        close(file);
    free(bytes);
    return busy ? MIRROR_LOCK_BUSY : failure ? MIRROR_LOCK_FAILED : MIRROR_LOCK_TAKEN;
}

enum mirror_lock_result mirror_lock_take(int lock, const char *source,
                                         const struct aortc_mirror_driver *driver,
                                         const struct aortc_mirror_setup *setup,
                                         struct aortc_error *error)
{
    struct mirror_identity identity;
    if (!mirror_identify(&identity, source, driver, setup, error))
        return MIRROR_LOCK_FAILED;
    enum mirror_lock_result result = *identity.device
                                         ? bind_name(lock, identity.hash, identity.device, error)
                                         : MIRROR_LOCK_TAKEN;
    bool has_window = driver == &mirror_mmap_driver;
    return result == MIRROR_LOCK_TAKEN && has_window ? lock_bytes(lock, setup, error) : result;
}
