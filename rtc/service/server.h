/* JSON lines over the control socket, with a thread for each client, so that none blocks another.
 * There is one server in a process; its threads may outlive everything but the process. */
#pragma once

#include "base/core/error.h"
#include "base/core/json.h"

/* Both run on the client's thread. `connection` is its socket, which also tells clients apart. */
struct server_handlers {
    /* Returns an object of fields; json_null() if it has arranged the reply itself; or NULL. */
    json_t *(*answer)(int connection, const json_t *request, struct error *error);
    void (*farewell)(int connection);
};

/* Takes one waiting client from the listener. */
void server_accept(int listener, const struct server_handlers *handlers);

/* Sends the fields, which it releases, or for NULL the error. False if the client is gone. */
bool server_reply(int connection, json_t *fields, const struct error *error);
