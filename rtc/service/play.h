/* The `play` request: a client's sequence of shapes, which ends with its connection. It takes the
 * place of mirror.disturbance in the loop, so the two exclude each other. */
#pragma once

#include "rtc/service/service.h"

/* Enters the service by itself. A NULL path ends the connection's sequence. */
bool play_file(struct service *service, int connection, const char *path, struct loop_change *where,
               struct error *error);

/* Entered. For a connection that has gone. */
void play_end(struct service *service, int connection);
