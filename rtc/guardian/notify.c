#include "rtc/guardian/notify.h"

#include "base/os/clock.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define FEEDS_PER_TIMEOUT 4

void notify_send(const char *news)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = path ? strlen(path) : 0;
    if (length == 0 || length >= sizeof address.sun_path)
        return;
    memcpy(address.sun_path, path, length + 1);
    if (*path == '@') /* an abstract name */
        address.sun_path[0] = '\0';
    int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (sender < 0)
        return;
    sendto(sender, news, strlen(news), MSG_NOSIGNAL, (const void *)&address,
           offsetof(struct sockaddr_un, sun_path) + length);
    close(sender);
}

void notify_alive(int64_t now_ns)
{
    static int64_t fed_ns;
    const char *timeout = getenv("WATCHDOG_USEC");
    int64_t timeout_us = timeout ? strtoll(timeout, NULL, 10) : 0;
    if (timeout_us <= 0 ||
        (fed_ns && (now_ns - fed_ns) / NS_PER_US < timeout_us / FEEDS_PER_TIMEOUT))
        return;
    fed_ns = now_ns;
    notify_send("WATCHDOG=1");
}
