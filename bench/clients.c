#include "bench/clients.h"

#include "base/core/json.h"
#include "base/os/clock.h"
#include "bench/mock_service.h"
#include "bench/temporary.h"

#include <limits.h>
#include <netinet/in.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define UPDATE_NS (40 * NS_PER_MS) /* as in tools/web/page/main.js */
#define UPDATES_PER_SPECTRA 25
#define PATIENCE_NS (60 * NS_PER_S)
#define RECORDING "night" /* in the temporary folder */

/* Its one line of JSON. Without that, the last thing that it said is the error. */
static json_t *hear(const struct child *client, const char *name, struct error *error)
{
    char line[PATH_MAX + sizeof error->text] = "it ended without a word";
    json_t *object = NULL;
    while (!object && fgets(line, sizeof line, client->output))
        object = json_loads(line, 0, NULL);
    line[strcspn(line, "\n")] = '\0';
    if (!object)
        error_runtime(error, "the %s failed: %.900s", name, line);
    return object;
}

/* `wanted` is NULL, or text that the start of the reply must hold. With HTTP/1.0 the server closes
 * the connection at the reply's end. */
static bool fetch(const struct clients *clients, const char *path, const char *wanted)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(clients->port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    char block[65536];
    int length =
        snprintf(block, sizeof block, "GET %s?token=%s HTTP/1.0\r\nHost: localhost\r\n\r\n", path,
                 clients->token);
    int link = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (link < 0)
        return false;
    bool asked = connect(link, (const void *)&address, sizeof address) == 0 &&
                 send(link, block, length, MSG_NOSIGNAL) == length;
    ssize_t got = asked ? recv(link, block, sizeof block, MSG_WAITALL) : 0;
    bool good = got > 16 && memmem(block, 16, " 200 ", 5) &&
                (!wanted || memmem(block, got, wanted, strlen(wanted)));
    while (got > 0)
        got = recv(link, block, sizeof block, 0);
    close(link);
    return good;
}

static void keep_asking(void *argument)
{
    struct clients *clients = argument;
    bool good = fetch(clients, "/api/setup", NULL);
    for (int64_t due_ns = clock_now_ns(); good && !clients->stopping; clients->updates++) {
        clock_sleep_until(due_ns);
        due_ns = GREATER(due_ns + UPDATE_NS, clock_now_ns());
        good = fetch(clients, "/api/update", "\"residuals\"") &&
               (clients->updates % UPDATES_PER_SPECTRA || fetch(clients, "/api/spectra", NULL));
    }
    clients->failed = !good;
}

static bool start_dashboard(struct clients *clients, struct error *error)
{
    const char *arguments[] = {
        "aortc", "web", "--json", "--port=0", "--socket", mock_service_socket(), NULL};
    json_t *address = child_spawn(&clients->web, arguments, SIGKILL, error)
                          ? hear(&clients->web, "dashboard", error)
                          : NULL;
    clients->port = (int)json_member_number(address, "port");
    snprintf(clients->token, sizeof clients->token, "%s", json_member_text(address, "token"));
    json_decref(address);
    clients->start_ns = clock_now_ns();
    return clients->port &&
           thread_start(&clients->client, "page", (struct thread_wish){.core = THREAD_ANY_CORE},
                        keep_asking, clients, error);
}

bool clients_start(struct clients *clients, struct error *error)
{
    *clients = (struct clients){0};
    unsigned recorders = mock_service_recorders();
    struct temporary_path recording = temporary_path(RECORDING);
    const char *arguments[] = {
        "aortc", "record", "--json", "--dir", recording.text, "--socket", mock_service_socket(),
        NULL};
    if (!child_spawn(&clients->recorder, arguments, SIGKILL, error) ||
        !start_dashboard(clients, error))
        return false;
    for (int64_t end_ns = clock_now_ns() + PATIENCE_NS;
         clients->updates < 2 || mock_service_recorders() == recorders;) {
        if (clients->failed || clock_now_ns() > end_ns)
            return error_runtime(error, "the dashboard or the recorder did not attach");
        clock_sleep_until(clock_now_ns() + NS_PER_MS);
    }
    clients->attached = true;
    return true;
}

static bool finish_recording(const struct child *recorder, struct client_activity *seen,
                             struct error *error)
{
    kill(recorder->process, SIGINT);
    json_t *totals = hear(recorder, "recorder", error);
    const char *ended = json_member_text(totals, "ended");
    seen->recorded = json_member_number(totals, "frames");
    seen->unread = json_member_number(totals, "unread");
    bool whole =
        totals && (!*ended || error_runtime(error, "the recorder stopped early: %s", ended));
    json_decref(totals);
    return whole;
}

bool clients_stop(struct clients *clients, struct client_activity *seen, struct error *error)
{
    seen->updates_hz =
        (double)clients->updates * NS_PER_S / (double)(clock_now_ns() - clients->start_ns);
    clients->stopping = true;
    thread_join(&clients->client);
    bool done = clients->attached &&
                (!clients->failed || error_runtime(error, "the dashboard stopped answering")) &&
                finish_recording(&clients->recorder, seen, error);
    child_dismiss(&clients->web, SIGKILL);
    child_dismiss(&clients->recorder, SIGKILL);
    temporary_remove(RECORDING);
    return done;
}
