/* The requests for changes and files. Each has a connection of its own to the service. */
#include "tools/web/web.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

typedef json_t *action(struct web *web, struct client *client, const json_t *request,
                       struct error *error);

static bool act(struct web *web, struct exchange *exchange, action *carry_out)
{
    struct error error = {ERROR_RUNTIME, "out of memory"};
    json_t *request = http_read_json(exchange, &error);
    struct client *client = request ? client_connect(NULL, &error) : NULL;
    json_t *reply = client ? carry_out(web, client, request, &error) : NULL;
    client_close(client);
    json_decref(request);
    web->changed = true;
    return http_send_json(exchange, reply, &error);
}

static json_t *change_state(struct web *web, struct client *client, const json_t *request,
                            struct error *error)
{
    (void)web;
    static const char *const commands[] = {"open", "close", "hold", "park", "reset"};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(json_member_text(request, "command"), commands[i]) == 0)
            return client_command(client, commands[i], error);
    error_input(error, "\"command\" must be open, close, hold, park or reset");
    return NULL;
}

/* By the service's own table, so that a driver's keys count too. A key that the table lacks, as a
 * new offset's, is taken to name a file. */
static bool check_value(struct client *client, const char *key, const char *text,
                        char path[PATH_MAX], struct error *error)
{
    json_t *reply = client_command(client, "keys", error);
    if (!reply)
        return false;
    json_t *keys = system_index_keys(reply);
    const char *type = json_member_text(json_object_get(keys, key), "type");
    bool is_file =
        !*type || !strcmp(type, "array") || !strcmp(type, "path") || folder_is_path(text);
    json_decref(keys);
    json_decref(reply);
    struct folder folder;
    return !is_file ||
           (folder_find(&folder, client, error) &&
            (folder_resolve(&folder, text, path, error) || error_prefix(error, "%.100s: ", key)));
}

static json_t *set_key(struct web *web, struct client *client, const json_t *request,
                       struct error *error)
{
    (void)web;
    const char *key = json_member_text(request, "key"), *text = json_member_text(request, "value");
    json_t *value = json_object_get(request, "value");
    char path[PATH_MAX] = "";
    if (*text && !check_value(client, key, text, path, error))
        return NULL;
    /* Without a folder the service refuses a relative path, which is what a number would be. */
    return client_request(client,
                          json_pack("{ss ss so*}", "command", "set", "key", key, "value",
                                    *path ? json_from_text(path) : json_incref(value)),
                          error);
}

static json_t *start_task(struct web *web, struct client *client, const json_t *request,
                          struct error *error)
{
    const char *name = json_member_text(request, "task");
    const json_t *task = job_table_find(web->tasks, name, error);
    struct folder folder;
    if (!task || !folder_find(&folder, client, error) || !folder_make(&folder, error))
        return NULL;
    json_t *arguments =
        job_table_arguments(task, json_object_get(request, "options"), &folder, error);
    struct job *job = &web->jobs[job_find_group(json_member_text(task, "group"))];
    bool started = arguments && job_start(job, name, arguments, &folder, error);
    json_decref(arguments);
    return started ? job_report(job) : NULL;
}

bool web_state(struct web *web, struct exchange *exchange)
{
    return act(web, exchange, change_state);
}

bool web_set(struct web *web, struct exchange *exchange)
{
    return act(web, exchange, set_key);
}

bool web_start(struct web *web, struct exchange *exchange)
{
    return act(web, exchange, start_task);
}

bool web_cancel(struct web *web, struct exchange *exchange)
{
    json_t *request = http_read_json(exchange, &(struct error){0});
    enum job_group group = job_find_group(json_member_text(request, "group"));
    bool force = json_is_true(json_object_get(request, "force"));
    json_decref(request);
    if (group == GROUPS)
        return http_refuse(exchange, HTTP_BAD_REQUEST,
                           "\"group\" must be calibrate, record or sets");
    job_cancel(&web->jobs[group], force);
    return web_jobs(web, exchange);
}

bool web_jobs(struct web *web, struct exchange *exchange)
{
    json_t *jobs = json_object();
    for (int group = 0; group < GROUPS; group++)
        json_object_set_new(jobs, job_group_names[group], job_report(&web->jobs[group]));
    return http_send_json(exchange, jobs, &(struct error){ERROR_RUNTIME, "out of memory"});
}

bool web_events(struct web *web, struct exchange *exchange)
{
    (void)web;
    struct error error;
    struct client *client = client_connect_timed(NULL, MONITOR_PATIENCE_NS, &error);
    json_t *reply = client ? client_command(client, "events", &error) : NULL;
    client_close(client);
    return http_send_json(exchange, reply, &error);
}

static bool find_folder(struct folder *folder, struct error *error)
{
    struct client *client = client_connect_timed(NULL, MONITOR_PATIENCE_NS, error);
    bool found = client && folder_find(folder, client, error);
    client_close(client);
    return found;
}

bool web_files(struct web *web, struct exchange *exchange)
{
    (void)web;
    struct error error = {ERROR_RUNTIME, "out of memory"};
    struct folder folder;
    return http_send_json(exchange, find_folder(&folder, &error) ? folder_list(&folder) : NULL,
                          &error);
}

bool web_file(struct web *web, struct exchange *exchange)
{
    (void)web;
    struct error error;
    struct folder folder;
    char path[PATH_MAX];
    if (!find_folder(&folder, &error) ||
        !folder_resolve(&folder, http_query(exchange, "path"), path, &error))
        return http_send_json(exchange, NULL, &error);
    int file = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0) {
        error_runtime(&error, "cannot read %s: %m", path);
        return http_send_json(exchange, NULL, &error);
    }
    return http_send_file(exchange, file, basename(path));
}
