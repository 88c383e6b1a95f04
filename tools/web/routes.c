#include "tools/web/assets.h"
#include "tools/web/web.h"

#include <string.h>

static const struct route {
    const char *method, *path;
    web_handler *answer;
    bool needs_token;
} routes[] = {
    {"GET", "/api/update", web_update, false},   {"GET", "/api/setup", web_setup, false},
    {"GET", "/api/spectra", web_spectra, false}, {"GET", "/api/jobs", web_jobs, true},
    {"GET", "/api/files", web_files, true},      {"GET", "/api/file", web_file, true},
    {"POST", "/api/state", web_state, true},     {"POST", "/api/set", web_set, true},
    {"POST", "/api/start", web_start, true},     {"POST", "/api/cancel", web_cancel, true},
};

static const struct route *find_route(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (strcmp(path, routes[i].path) == 0)
            return &routes[i];
    return NULL;
}

int web_route(struct web *web, struct mg_connection *connection)
{
    const struct mg_request_info *request = mg_get_request_info(connection);
    const char *objection = gate_objection(&web->gate, connection);
    if (objection)
        return http_refuse(connection, HTTP_FORBIDDEN, objection);
    const char *path = request->local_uri ? request->local_uri : "";
    const struct route *route = find_route(path);
    if (strcmp(request->request_method, route ? route->method : "GET") != 0)
        return http_refuse(connection, HTTP_WRONG_METHOD, "that address takes another method");
    if (!route)
        return assets_send(connection, path);
    if (route->needs_token && !gate_has_token(&web->gate, connection))
        return http_refuse(connection, HTTP_FORBIDDEN,
                           "this needs the token; open the address that `aortc web` printed");
    return route->answer(web, connection);
}
