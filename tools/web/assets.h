/* The page's own files, which lie within the program, and the system's Chart.js. */
#pragma once

#include "tools/web/http.h"

int assets_send(struct mg_connection *connection, const char *path);

/* Warns if Chart.js is not installed. */
void assets_check(void);
