#include "rtc/service/server.h"

#include "base/os/clock.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAX_CLIENTS 64
#define PATIENCE_S 10 /* for a first request, for the rest of a line, and for room to reply */

struct client {
    int socket;
    const struct server_handlers *handlers;
    _Atomic int64_t last_request_ns; /* 0 before the first; INT64_MAX during one */
    int64_t arrival_ns;
    atomic_bool displaced;
    size_t used; /* bytes of `text` */
    char text[JSON_LINE_MAX];
};

static pthread_mutex_t seats_lock = PTHREAD_MUTEX_INITIALIZER;
static struct client *seats[MAX_CLIENTS];

bool server_reply(int connection, json_t *fields, const struct error *error)
{
    if (!fields && !error)
        return false; /* there was no memory for the fields */
    json_t *reply = fields ? json_pack("{sb}", "ok", true)
                           : json_pack("{sbsosi}", "ok", false, "error",
                                       json_from_text(error->text), "status", error->kind);
    bool sent = reply && (!fields || json_object_update(reply, fields) == 0) &&
                json_send(connection, reply) == 0;
    json_decref(reply);
    json_decref(fields);
    return sent;
}

/* False when the connection is over; with an error unless the client ended it in good order. */
static bool receive_more(struct client *client, int64_t deadline_ns, struct error *error)
{
    if (client->used == sizeof client->text)
        return error_input(error, "a request is longer than %zu bytes", sizeof client->text);
    int64_t left_ns = deadline_ns - clock_now_ns();
    struct timespec timeout = clock_timespec(left_ns > 0 ? left_ns : 0);
    struct pollfd wanted = {.fd = client->socket, .events = POLLIN};
    if (ppoll(&wanted, 1, &timeout, NULL) == 0)
        return error_input(error, "no request came within %d s; send one JSON object and a newline",
                           PATIENCE_S);
    ssize_t got = recv(client->socket, client->text + client->used,
                       sizeof client->text - client->used, MSG_DONTWAIT);
    if (got > 0)
        client->used += got;
    else if (atomic_load(&client->displaced))
        return error_runtime(error,
                             "more than %d clients are connected, and this one was idle "
                             "the longest; connect again",
                             MAX_CLIENTS);
    else if (got == 0 && client->used > 0)
        client->text[client->used++] = '\n'; /* a last line may go without one */
    else
        return got < 0 && (errno == EINTR || errno == EAGAIN);
    return true;
}

/* The length of the first line with its newline, or 0. */
static size_t receive_line(struct client *client, struct error *error)
{
    int64_t deadline_ns = INT64_MAX;
    for (size_t searched = 0;;) {
        const char *end = memchr(client->text + searched, '\n', client->used - searched);
        if (end)
            return end + 1 - client->text;
        searched = client->used;
        if (deadline_ns == INT64_MAX && (client->used || !atomic_load(&client->last_request_ns)))
            deadline_ns = clock_now_ns() + PATIENCE_S * NS_PER_S;
        if (!receive_more(client, deadline_ns, error))
            return 0;
    }
}

static bool answer_line(struct client *client, size_t length)
{
    struct error error;
    json_error_t syntax;
    json_watch_begin();
    json_t *request =
        json_loadb(client->text, length, JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES, &syntax);
    bool whole = json_watch_end();
    json_t *fields = NULL;
    atomic_store(&client->last_request_ns, INT64_MAX);
    error_no_memory(&error); /* the one failure that building a reply has */
    if (whole && json_is_object(request))
        fields = client->handlers->answer(client->socket, request, &error);
    else if (whole)
        error_input(&error,
                    "a request is one JSON object on a line, such as {\"command\": "
                    "\"status\"}: %s",
                    request ? "this is an array" : syntax.text);
    json_decref(request);
    atomic_store(&client->last_request_ns, clock_now_ns());
    client->used -= length;
    memmove(client->text, client->text + length, client->used);
    return !json_is_null(fields) && server_reply(client->socket, fields, &error);
}

static void dismiss(struct client *client)
{
    pthread_mutex_lock(&seats_lock);
    for (int i = 0; i < MAX_CLIENTS; i++)
        if (seats[i] == client)
            seats[i] = NULL;
    pthread_mutex_unlock(&seats_lock);
    close(client->socket);
    free(client);
}

static void *serve(void *argument)
{
    struct client *client = argument;
    struct error error = {.kind = ERROR_NONE};
    for (size_t length; (length = receive_line(client, &error)) && answer_line(client, length);)
        ;
    if (error.kind != ERROR_NONE)
        server_reply(client->socket, NULL, &error);
    client->handlers->farewell(client->socket);
    dismiss(client);
    return NULL;
}

static bool idler_than(const struct client *a, const struct client *b)
{
    int64_t a_ns = atomic_load(&a->last_request_ns), b_ns = atomic_load(&b->last_request_ns);
    return a_ns != b_ns ? a_ns < b_ns : a->arrival_ns < b->arrival_ns;
}

/* Idle clients must not keep a `park` out, so the idlest gives up its seat. */
static bool seat(struct client *client)
{
    pthread_mutex_lock(&seats_lock);
    int best = 0;
    for (int i = 1; i < MAX_CLIENTS && seats[best]; i++)
        if (!seats[i] || idler_than(seats[i], seats[best]))
            best = i;
    struct client *leaving = seats[best];
    bool seated = !leaving || atomic_load(&leaving->last_request_ns) != INT64_MAX;
    if (seated && leaving) {
        atomic_store(&leaving->displaced, true);
        shutdown(leaving->socket, SHUT_RD);
    }
    if (seated)
        seats[best] = client;
    pthread_mutex_unlock(&seats_lock);
    return seated;
}

void server_accept(int listener, const struct server_handlers *handlers)
{
    int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct client *client = connection < 0 ? NULL : calloc(1, sizeof *client);
    if (!client) {
        if (connection >= 0)
            close(connection);
        clock_sleep_until(clock_now_ns() + 10 * NS_PER_MS); /* out of descriptors or memory */
        return;
    }
    client->socket = connection;
    client->handlers = handlers;
    client->arrival_ns = clock_now_ns();
    struct timeval patience = {.tv_sec = PATIENCE_S};
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    pthread_t thread;
    if (seat(client) && pthread_create(&thread, NULL, serve, client) == 0) {
        pthread_detach(thread);
        return;
    }
    struct error error;
    error_runtime(&error, "the service is busy with too many clients; try again");
    server_reply(connection, NULL, &error);
    dismiss(client);
}
