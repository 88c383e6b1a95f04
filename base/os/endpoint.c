#include "base/os/endpoint.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool endpoint_named(const char *path)
{
    return path || variable("AORTC_SOCKET");
}

bool endpoint_address(struct sockaddr_un *address, const char *path, struct error *error)
{
    const char *start = path ? path : variable("AORTC_SOCKET"), *end = "";
    if (!start && (start = variable("XDG_RUNTIME_DIR")))
        end = "/aortc.sock";
    if (!start)
        start = ENDPOINT_SYSTEM_PATH;
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t room = sizeof address->sun_path;
    size_t length = snprintf(address->sun_path, room, "%s%s", start, end);
    if (length >= room)
        return error_input(error,
                           "the socket's path is too long (%zu bytes, and the system allows %zu); "
                           "name a shorter one than %s%s",
                           length, room - 1, start, end);
    return true;
}

int endpoint_connect(const struct sockaddr_un *address)
{
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connection < 0 || connect(connection, (const void *)address, sizeof *address) == 0)
        return connection;
    int failure = errno;
    close(connection);
    errno = failure;
    return -1;
}
