#include "tools/web/http.h"

#include "base/core/common.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PAGE_POLICY                                                                                \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'"

/* An SVG may have styles of its own. */
#define FILE_POLICY "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"

struct reply {
    enum http_status status;
    const char *type, *policy, *disposition; /* the last may be NULL */
};

static bool queue(struct exchange *exchange, struct MHD_Response *response, struct reply reply)
{
    const char *const headers[][2] = {
        {"Content-Type", reply.type},
        {"Content-Security-Policy", reply.policy},
        {"Content-Disposition", reply.disposition},
        {"Connection", reply.status == HTTP_OK ? NULL : "close"},
        {"Cache-Control", "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"Referrer-Policy", "same-origin"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Cross-Origin-Opener-Policy", "same-origin"},
    };
    if (!response)
        return false;
    bool whole = true;
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        whole &= !headers[i][1] || MHD_add_response_header(response, headers[i][0], headers[i][1]);
    bool queued = whole && MHD_queue_response(exchange->connection, reply.status, response);
    MHD_destroy_response(response);
    return queued;
}

static bool send_all(struct exchange *exchange, enum http_status status, const char *type,
                     const void *body, size_t bytes)
{
    return queue(exchange,
                 MHD_create_response_from_buffer(bytes, (void *)body, MHD_RESPMEM_MUST_COPY),
                 (struct reply){status, type, PAGE_POLICY, NULL});
}

bool http_send(struct exchange *exchange, const char *type, const void *body, size_t bytes)
{
    return send_all(exchange, HTTP_OK, type, body, bytes);
}

static bool send_object(struct exchange *exchange, enum http_status status, json_t *object)
{
    char *text = json_dumps(object, JSON_COMPACT | JSON_REAL_PRECISION(15));
    const char *body = text ? text : "{\"error\": \"out of memory\"}";
    bool queued =
        send_all(exchange, text ? status : HTTP_CONFLICT, "application/json", body, strlen(body));
    free(text);
    json_decref(object);
    return queued;
}

bool http_refuse(struct exchange *exchange, enum http_status status, const char *reason)
{
    return send_object(exchange, status, json_pack("{so}", "error", json_from_text(reason)));
}

bool http_send_json(struct exchange *exchange, json_t *object, const struct error *error)
{
    if (object)
        return send_object(exchange, HTTP_OK, object);
    return http_refuse(exchange, error->kind == ERROR_INPUT ? HTTP_BAD_REQUEST : HTTP_CONFLICT,
                       error->text);
}

static const char *picture_type(const char *name)
{
    const char *ending = strrchr(name, '.');
    if (ending && strcmp(ending, ".png") == 0)
        return "image/png";
    return ending && strcmp(ending, ".svg") == 0 ? "image/svg+xml" : NULL;
}

bool http_send_file(struct exchange *exchange, int file, const char *name)
{
    struct stat about;
    struct MHD_Response *response =
        fstat(file, &about) == 0 ? MHD_create_response_from_fd64(about.st_size, file) : NULL;
    if (!response) {
        close(file);
        return http_refuse(exchange, HTTP_CONFLICT, "the file cannot be read");
    }
    const char *type = picture_type(name);
    char disposition[64 + 3 * (size_t)NAME_MAX];
    char *end =
        disposition + sprintf(disposition, "%s; filename*=UTF-8''", type ? "inline" : "attachment");
    for (size_t i = 0; name[i] && i < NAME_MAX; i++) {
        unsigned char letter = name[i];
        end += sprintf(end, isalnum(letter) || strchr(".-_", letter) ? "%c" : "%%%02X", letter);
    }
    return queue(exchange, response,
                 (struct reply){HTTP_OK, type ? type : "application/octet-stream", FILE_POLICY,
                                disposition});
}

json_t *http_read_json(const struct exchange *exchange, struct error *error)
{
    json_t *object = json_loadb(exchange->body, exchange->body_bytes, JSON_REJECT_DUPLICATES, NULL);
    if (json_is_object(object))
        return object;
    json_decref(object);
    error_input(error, "the body must be one JSON object of at most %d bytes", HTTP_BODY_BYTES);
    return NULL;
}

const char *http_header(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

const char *http_query(const struct exchange *exchange, const char *name)
{
    const char *value = NULL;
    size_t bytes = 0;
    MHD_lookup_connection_value_n(exchange->connection, MHD_GET_ARGUMENT_KIND, name, strlen(name),
                                  &value, &bytes);
    return value && strlen(value) == bytes ? value : "";
}
