/* Where the control socket is, for the service and its clients alike. */
#pragma once

#include "base/core/error.h"

#include <sys/un.h>

#define ENDPOINT_SYSTEM_PATH "/run/aortc/aortc.sock"

/* The address of `path`, or for NULL of $AORTC_SOCKET, else of $XDG_RUNTIME_DIR/aortc.sock, else
 * of the system service's socket. Refuses a path that is too long for a socket. */
bool endpoint_address(struct sockaddr_un *address, const char *path, struct error *error);

/* Whether `path` or the environment names a socket, so that no default applies. */
bool endpoint_named(const char *path);

/* A connected socket, or -1 with errno set. */
int endpoint_connect(const struct sockaddr_un *address);
