#include "tools/client.h"

#include "base/os/clock.h"
#include "base/os/endpoint.h"

#include <errno.h>
#include <linux/limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct client {
    FILE *replies; /* requests go to its descriptor */
};

static int explain_failure(const char *path, int failure, struct error *error)
{
    if (failure == ENOENT || failure == ECONNREFUSED)
        error_runtime(error,
                      "no service is running at %s; start one with `aortc run CONFIG`, or name its "
                      "socket with --socket or $AORTC_SOCKET",
                      path);
    else if (failure == EACCES)
        error_runtime(error,
                      "permission denied at %s; only the service's owner and members of its "
                      "service.group get in",
                      path);
    else
        error_runtime(error, "cannot reach the service at %s: %s", path, strerror(failure));
    return -1;
}

static int find_service(const char *socket_path, struct error *error)
{
    struct sockaddr_un address;
    if (!endpoint_address(&address, socket_path, error))
        return -1;
    int connection = endpoint_connect(&address);
    if (connection < 0 && (errno == ENOENT || errno == ECONNREFUSED) &&
        !endpoint_named(socket_path) && access(ENDPOINT_SYSTEM_PATH, F_OK) == 0 &&
        endpoint_address(&address, ENDPOINT_SYSTEM_PATH, error))
        connection = endpoint_connect(&address);
    return connection >= 0 ? connection : explain_failure(address.sun_path, errno, error);
}

struct client *client_connect(const char *socket_path, struct error *error)
{
    int connection = find_service(socket_path, error);
    if (connection < 0)
        return NULL;
    struct client *client = malloc(sizeof *client);
    if (client && (client->replies = fdopen(connection, "r")))
        return client;
    free(client);
    close(connection);
    error_no_memory(error);
    return NULL;
}

void client_close(struct client *client)
{
    if (client)
        fclose(client->replies);
    free(client);
}

struct client *client_connect_timed(const char *socket_path, int64_t patience_ns,
                                    struct error *error)
{
    struct client *client = client_connect(socket_path, error);
    struct timeval patience = {patience_ns / NS_PER_S, patience_ns % NS_PER_S / NS_PER_US};
    if (client)
        setsockopt(fileno(client->replies), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    return client;
}

json_t *client_read_reply(struct client *client, struct error *error)
{
    char *line = NULL;
    size_t room = 0;
    ssize_t length = getline(&line, &room, client->replies);
    bool silent = ferror(client->replies) && errno == EAGAIN;
    json_t *reply = length > 0 ? json_loadb(line, length, 0, NULL) : NULL;
    free(line);
    const json_t *ok = json_object_get(reply, "ok");
    if (json_is_true(ok))
        return reply;
    if (silent)
        error_runtime(error, "the service does not answer; it is busy, stopped or hung");
    else if (length <= 0)
        error_runtime(error, "the service went away without answering; see its log");
    else if (!ok)
        error_runtime(error, "what answers at that socket is not an aortc service");
    else
        error_format(
            error, json_member_number(reply, "status") == ERROR_INPUT ? ERROR_INPUT : ERROR_RUNTIME,
            "%s", json_member_text(reply, "error"));
    json_decref(reply);
    return NULL;
}

json_t *client_request(struct client *client, json_t *request, struct error *error)
{
    if (!request) {
        error_input(error,
                    "the request holds text that is not UTF-8, or a number that is not finite");
        return NULL;
    }
    int failure = json_send(fileno(client->replies), request);
    json_decref(request);
    /* A service that has hung up may have left its reason. */
    if (!failure || failure == EPIPE || failure == ECONNRESET)
        return client_read_reply(client, error);
    error_runtime(error, "cannot write to the service: %s", strerror(failure));
    return NULL;
}

bool client_send_bytes(struct client *client, const void *bytes, size_t length, struct error *error)
{
    int failure = json_send_bytes(fileno(client->replies), bytes, length);
    return !failure || error_runtime(error, "cannot write to the service: %s", strerror(failure));
}

bool client_read_bytes(struct client *client, void *bytes, size_t length, struct error *error)
{
    return fread(bytes, 1, length, client->replies) == length ||
           error_runtime(error, "the service broke off its answer; see its log");
}

json_t *client_command(struct client *client, const char *command, struct error *error)
{
    return client_request(client, json_pack("{ss}", "command", command), error);
}

json_t *client_get(struct client *client, const char *key, struct error *error)
{
    return client_request(client, json_pack("{ssss}", "command", "get", "key", key), error);
}

static json_t *request_from_here(struct client *client, json_t *request, struct error *error)
{
    char folder[PATH_MAX];
    /* Without a folder, the service refuses a relative path and takes everything else. */
    if (request && getcwd(folder, sizeof folder))
        json_object_set_new(request, "folder", json_string(folder));
    if (request && getenv("HOME"))
        json_object_set_new(request, "home", json_string(getenv("HOME")));
    return client_request(client, request, error);
}

json_t *client_set(struct client *client, const char *key, const char *value, struct error *error)
{
    return request_from_here(
        client, json_pack("{ssssss}", "command", "set", "key", key, "value", value), error);
}

json_t *client_update(struct client *client, json_t *values, struct error *error)
{
    return request_from_here(client, json_pack("{sssO}", "command", "update", "values", values),
                             error);
}

bool client_succeeded(json_t *reply)
{
    bool answered = reply;
    json_decref(reply);
    return answered;
}

enum state client_state(const json_t *status)
{
    enum state state = STATE_IDLE;
    while (state <= STATE_FAULT &&
           strcmp(json_member_text(status, "state"), state_name(state)) != 0)
        state++;
    return state;
}
