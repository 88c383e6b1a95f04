/* A connection to the running service. docs/reference/control.md has the protocol. */
#pragma once

#include "base/core/error.h"
#include "base/core/json.h"
#include "base/telemetry/telemetry.h"

#include <stdint.h>

struct client;

/* `socket_path` is that of --socket, or NULL for $AORTC_SOCKET and then the defaults. */
struct client *client_connect(const char *socket_path, struct error *error);
void client_close(struct client *client); /* takes NULL */

/* Its requests fail, and it is of no more use, if the service is silent for so long. */
struct client *client_connect_timed(const char *socket_path, int64_t patience_ns,
                                    struct error *error);

/* Releases the request, which may be the NULL of a json_pack() that failed. Returns the reply, for
 * the caller to release, or NULL with the service's own error and its kind. */
json_t *client_request(struct client *client, json_t *request, struct error *error);

/* For `solve`, whose matrices follow its lines. */
bool client_send_bytes(struct client *client, const void *bytes, size_t length,
                       struct error *error);
json_t *client_read_reply(struct client *client, struct error *error);
bool client_read_bytes(struct client *client, void *bytes, size_t length, struct error *error);

/* A request that is only a name: "status", "open". */
json_t *client_command(struct client *client, const char *command, struct error *error);

json_t *client_get(struct client *client, const char *key, struct error *error);

/* The value is text as in the INI file; a path is relative to this process's working directory. */
json_t *client_set(struct client *client, const char *key, const char *value, struct error *error);

/* Several keys on one frame, or none. `values` is an object, and stays the caller's. */
json_t *client_update(struct client *client, json_t *values, struct error *error);

/* Releases a reply whose content is of no interest. False for NULL. */
bool client_succeeded(json_t *reply);

/* Beyond STATE_FAULT if the status is NULL or has no known state. */
enum state client_state(const json_t *status);
