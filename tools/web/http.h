/* Requests and replies, on libmicrohttpd. */
#pragma once

#include "base/core/error.h"
#include "base/core/json.h"

#include <microhttpd.h>

#define HTTP_BODY_BYTES 16384

enum http_status {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_WRONG_METHOD = 405,
    HTTP_CONFLICT = 409,
};

/* A request that has come whole, and the way to its reply. */
struct exchange {
    struct MHD_Connection *connection;
    const char *method, *path;
    size_t body_bytes; /* 0 for one that is too long */
    char body[HTTP_BODY_BYTES];
};

/* Those that reply only queue it, so a slow reader holds nobody up. False if even that fails. */
bool http_send(struct exchange *exchange, const char *type, const void *body, size_t bytes);
bool http_refuse(struct exchange *exchange, enum http_status status, const char *reason);

/* Releases the object. For NULL it sends the error: 400 for bad input, and otherwise 409. */
bool http_send_json(struct exchange *exchange, json_t *object, const struct error *error);

/* A picture is shown, and anything else saved under `name`. Neither can run a script. It closes
 * the file. */
bool http_send_file(struct exchange *exchange, int file, const char *name);

/* The body, which must be a small object. */
json_t *http_read_json(const struct exchange *exchange, struct error *error);

const char *http_header(const struct exchange *exchange, const char *name); /* or NULL */

/* A variable of the query; "" if it is missing or holds a NUL. */
const char *http_query(const struct exchange *exchange, const char *name);
