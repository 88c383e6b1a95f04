/* civetweb's threads, which hand each request to web_route(). */
#pragma once

#include "tools/web/web.h"

/* `host` is an IP address as a URL has it. A `*port` of 0 is replaced by the one that was free. */
struct mg_context *server_start(struct web *web, const char *host, int *port, struct error *error);

/* Waits for the requests that are under way. */
void server_stop(struct mg_context *server);
