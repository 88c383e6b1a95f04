/* The page's own files, which lie within the program, and the system's Chart.js. */
#pragma once

#include "tools/web/http.h"

bool assets_send(struct exchange *exchange, const char *path);

/* Warns if Chart.js is not installed. */
void assets_check(void);
