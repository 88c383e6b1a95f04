#include "tools/web/http.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BODY_BYTES 16384

#define PAGE_POLICY                                                                                \
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; "           \
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "                    \
    "frame-ancestors 'none'; require-trusted-types-for 'script'\r\n"

/* An SVG may have styles of its own. */
#define FILE_POLICY                                                                                \
    "Content-Security-Policy: sandbox; default-src 'none'; style-src 'unsafe-inline'; "            \
    "frame-ancestors 'none'\r\n"

static void send_head(struct mg_connection *connection, int status, const char *type, size_t bytes,
                      const char *more_headers)
{
    mg_printf(connection,
              "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n"
              "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n"
              "Referrer-Policy: same-origin\r\nCross-Origin-Resource-Policy: same-origin\r\n"
              "Cross-Origin-Opener-Policy: same-origin\r\n%s\r\n",
              status, mg_get_response_code_text(connection, status), type, bytes, more_headers);
}

static int send_all(struct mg_connection *connection, int status, const char *type,
                    const void *body, size_t bytes)
{
    /* A refused request's body may be unread, and must not pass for the next request. */
    if (status != HTTP_OK)
        mg_disable_keep_alive(connection);
    send_head(connection, status, type, bytes,
              status == HTTP_OK ? PAGE_POLICY : PAGE_POLICY "Connection: close\r\n");
    mg_write(connection, body, bytes);
    return status;
}

int http_send(struct mg_connection *connection, const char *type, const void *body, size_t bytes)
{
    return send_all(connection, HTTP_OK, type, body, bytes);
}

static int send_object(struct mg_connection *connection, int status, json_t *object)
{
    char *text = json_dumps(object, JSON_COMPACT | JSON_REAL_PRECISION(15));
    const char *body = text ? text : "{\"error\": \"out of memory\"}";
    status =
        send_all(connection, text ? status : HTTP_CONFLICT, "application/json", body, strlen(body));
    free(text);
    json_decref(object);
    return status;
}

int http_refuse(struct mg_connection *connection, enum http_status status, const char *reason)
{
    return send_object(connection, status, json_pack("{so}", "error", json_from_text(reason)));
}

int http_send_json(struct mg_connection *connection, json_t *object, const struct error *error)
{
    if (object)
        return send_object(connection, HTTP_OK, object);
    return http_refuse(connection, error->kind == ERROR_INPUT ? HTTP_BAD_REQUEST : HTTP_CONFLICT,
                       error->text);
}

static const char *picture_type(const char *name)
{
    const char *ending = strrchr(name, '.');
    if (ending && strcmp(ending, ".png") == 0)
        return "image/png";
    return ending && strcmp(ending, ".svg") == 0 ? "image/svg+xml" : NULL;
}

int http_send_file(struct mg_connection *connection, int file, const char *name)
{
    struct stat about;
    if (fstat(file, &about) != 0)
        return http_refuse(connection, HTTP_CONFLICT, "the file cannot be read");
    const char *type = picture_type(name);
    char headers[sizeof FILE_POLICY + 64 + 3 * (size_t)NAME_MAX], block[16384];
    char *end = headers + sprintf(headers, FILE_POLICY "Content-Disposition: %s; filename*=UTF-8''",
                                  type ? "inline" : "attachment");
    for (size_t i = 0; name[i] && i < NAME_MAX; i++) {
        unsigned char letter = name[i];
        end += sprintf(end, isalnum(letter) || strchr(".-_", letter) ? "%c" : "%%%02X", letter);
    }
    memcpy(end, "\r\n", sizeof "\r\n");
    send_head(connection, HTTP_OK, type ? type : "application/octet-stream", about.st_size,
              headers);
    for (off_t left = about.st_size; left > 0;) {
        ssize_t got = read(file, block, left < (off_t)sizeof block ? (size_t)left : sizeof block);
        if (got <= 0 || mg_write(connection, block, got) != got) {
            mg_disable_keep_alive(connection);
            break;
        }
        left -= got;
    }
    return HTTP_OK;
}

json_t *http_read_json(struct mg_connection *connection, struct error *error)
{
    char body[BODY_BYTES];
    long long length = mg_get_request_info(connection)->content_length;
    int got = length > 0 && length <= BODY_BYTES ? mg_read(connection, body, length) : 0;
    json_t *object = got > 0 ? json_loadb(body, got, JSON_REJECT_DUPLICATES, NULL) : NULL;
    if (json_is_object(object))
        return object;
    json_decref(object);
    error_input(error, "the body must be one JSON object of at most %d bytes, with its length",
                BODY_BYTES);
    return NULL;
}

const char *http_query(const struct mg_connection *connection, const char *name, char *value,
                       size_t room)
{
    const char *query = mg_get_request_info(connection)->query_string;
    int length = query ? mg_get_var(query, strlen(query), name, value, room) : -1;
    if (length < 0 || strlen(value) != (size_t)length)
        *value = '\0';
    return value;
}
