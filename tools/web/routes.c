#include "tools/web/assets.h"
#include "tools/web/web.h"

#include <string.h>
#include <time.h>

#define PATIENCE_S 4 /* for a turn */

/* All need the token. The page's own files, which say nothing of the system, do not. */
static const struct route {
    const char *method, *path;
    web_handler *answer;
} routes[] = {
    {"GET", "/api/update", web_update},   {"GET", "/api/setup", web_setup},
    {"GET", "/api/spectra", web_spectra}, {"GET", "/api/jobs", web_jobs},
    {"GET", "/api/files", web_files},     {"GET", "/api/file", web_file},
    {"POST", "/api/state", web_state},    {"POST", "/api/set", web_set},
    {"POST", "/api/start", web_start},    {"POST", "/api/cancel", web_cancel},
    {"GET", "/api/events", web_events},   {"GET", "/metrics", web_metrics},
};

static const struct route *find_route(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (strcmp(path, routes[i].path) == 0)
            return &routes[i];
    return NULL;
}

static bool answer_in_turn(struct web *web, const struct route *route, struct exchange *exchange)
{
    if (sem_timedwait(&web->turns, &(struct timespec){.tv_sec = time(NULL) + PATIENCE_S}) != 0)
        return http_refuse(exchange, HTTP_CONFLICT, "too many requests are under way; try again");
    bool queued = route->answer(web, exchange);
    sem_post(&web->turns);
    return queued;
}

bool web_route(struct web *web, struct exchange *exchange)
{
    const char *objection = gate_objection(&web->gate, exchange);
    if (objection)
        return http_refuse(exchange, HTTP_FORBIDDEN, objection);
    const struct route *route = find_route(exchange->path);
    if (strcmp(exchange->method, route ? route->method : "GET") != 0)
        return http_refuse(exchange, HTTP_WRONG_METHOD, "that address takes another method");
    if (!route)
        return assets_send(exchange, exchange->path);
    bool scrapes = route->answer == web_metrics && gate_shows(exchange, web->gate.metrics_token);
    if (!scrapes && !gate_shows(exchange, web->gate.token))
        return http_refuse(exchange, HTTP_FORBIDDEN,
                           "this needs the token; open the address that `aortc web` printed");
    return route->answer == web_state ? web_state(web, exchange)
                                      : answer_in_turn(web, route, exchange);
}
