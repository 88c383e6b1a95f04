/* Requests and replies, on civetweb. */
#pragma once

#include "base/error.h"
#include "base/json.h"

#include <civetweb.h>

enum http_status {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_WRONG_METHOD = 405,
    HTTP_CONFLICT = 409,
};

/* Those that reply return the status, as civetweb's handler must. */
int http_send(struct mg_connection *connection, const char *type, const void *body, size_t bytes);
int http_refuse(struct mg_connection *connection, enum http_status status, const char *reason);

/* Releases the object. For NULL it sends the error: 400 for bad input, and otherwise 409. */
int http_send_json(struct mg_connection *connection, json_t *object, const struct error *error);

/* A picture is shown, and anything else saved under `name`. Neither can run a script. */
int http_send_file(struct mg_connection *connection, int file, const char *name);

/* The body, which must be a small object. */
json_t *http_read_json(struct mg_connection *connection, struct error *error);

/* A variable of the query; "" if it is missing, too long, or holds a NUL. */
const char *http_query(const struct mg_connection *connection, const char *name, char *value,
                       size_t room);
