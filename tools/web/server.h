/* libmicrohttpd, with a thread for each connection, which hands each request to web_route(). */
#pragma once

#include "tools/web/web.h"

#include <netinet/in.h>

union server_address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
};

/* A `*port` of 0 is replaced by the one that was free. NULL if it cannot listen there. */
struct MHD_Daemon *server_start(struct web *web, union server_address address, int *port);

/* Waits for the requests that are under way. */
void server_stop(struct MHD_Daemon *server);
