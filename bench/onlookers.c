#include "bench/onlookers.h"

#include "base/core/json.h"
#include "base/os/clock.h"
#include "bench/standin.h"

#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define UPDATE_NS (40 * NS_PER_MS) /* as in tools/web/page/main.js */
#define UPDATES_PER_SPECTRA 25
#define PATIENCE_NS (60 * NS_PER_S)

/* It ends with the benchmark, even one that is killed. vfork() copies no page, so the real-time
 * threads will not fault on their own memory. */
static bool spawn(struct onlooker *onlooker, const char *const *arguments, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_runtime(error, "cannot make a pipe: %m");
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    pid_t process = vfork();
    if (process == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setsid();
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        execv("/proc/self/exe", (char *const *)arguments);
        _exit(1);
    }
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    close(ends[1]);
    *onlooker = (struct onlooker){GREATER(process, 0), fdopen(ends[0], "r")};
    return (process > 0 && onlooker->output) ||
           error_runtime(error, "cannot start aortc %s", arguments[1]);
}

/* Its one line of JSON. Without that, the last thing that it said is the error. */
static json_t *hear(const struct onlooker *onlooker, const char *name, struct error *error)
{
    char line[PATH_MAX + sizeof error->text] = "it ended without a word";
    json_t *object = NULL;
    while (!object && fgets(line, sizeof line, onlooker->output))
        object = json_loads(line, 0, NULL);
    line[strcspn(line, "\n")] = '\0';
    if (!object)
        error_runtime(error, "the %s failed: %.900s", name, line);
    return object;
}

static void dismiss(struct onlooker *onlooker)
{
    if (onlooker->process) {
        kill(onlooker->process, SIGKILL);
        waitpid(onlooker->process, NULL, 0);
    }
    if (onlooker->output)
        fclose(onlooker->output);
}

/* `wanted` is NULL, or text that the start of the reply must hold. With HTTP/1.0 the server closes
 * the connection at the reply's end. */
static bool fetch(const struct onlookers *onlookers, const char *path, const char *wanted)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(onlookers->port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    char block[65536];
    int length =
        snprintf(block, sizeof block, "GET %s?token=%s HTTP/1.0\r\nHost: localhost\r\n\r\n", path,
                 onlookers->token);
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
    struct onlookers *onlookers = argument;
    bool good = fetch(onlookers, "/api/setup", NULL);
    for (int64_t due_ns = clock_now_ns(); good && !onlookers->stopping; onlookers->updates++) {
        clock_sleep_until(due_ns);
        due_ns = GREATER(due_ns + UPDATE_NS, clock_now_ns());
        good = fetch(onlookers, "/api/update", "\"residuals\"") &&
               (onlookers->updates % UPDATES_PER_SPECTRA || fetch(onlookers, "/api/spectra", NULL));
    }
    onlookers->failed = !good;
}

static bool start_dashboard(struct onlookers *onlookers, struct error *error)
{
    const char *arguments[] = {"aortc",          "web", "--json", "--port=0", "--socket",
                               standin_socket(), NULL};
    json_t *address =
        spawn(&onlookers->web, arguments, error) ? hear(&onlookers->web, "dashboard", error) : NULL;
    onlookers->port = (int)json_member_number(address, "port");
    snprintf(onlookers->token, sizeof onlookers->token, "%s", json_member_text(address, "token"));
    json_decref(address);
    onlookers->start_ns = clock_now_ns();
    return onlookers->port &&
           thread_start(&onlookers->client, "page", (struct thread_wish){.core = THREAD_ANY_CORE},
                        keep_asking, onlookers, error);
}

bool onlookers_start(struct onlookers *onlookers, struct error *error)
{
    *onlookers = (struct onlookers){0};
    unsigned recorders = standin_recorders();
    const char *arguments[] = {
        "aortc",    "record",         "--json", "--frames=2000000000", "--out", standin_recording(),
        "--socket", standin_socket(), NULL};
    if (!spawn(&onlookers->recorder, arguments, error) || !start_dashboard(onlookers, error))
        return false;
    for (int64_t end_ns = clock_now_ns() + PATIENCE_NS;
         onlookers->updates < 2 || standin_recorders() == recorders;) {
        if (onlookers->failed || clock_now_ns() > end_ns)
            return error_runtime(error, "the dashboard or the recorder did not attach");
        clock_sleep_until(clock_now_ns() + NS_PER_MS);
    }
    onlookers->attached = true;
    return true;
}

static bool finish_recording(const struct onlooker *recorder, struct onlooking *seen,
                             struct error *error)
{
    kill(recorder->process, SIGINT);
    json_t *totals = hear(recorder, "recorder", error);
    const char *ended = json_member_text(totals, "ended");
    seen->recorded = json_member_number(totals, "frames");
    bool whole = totals && (strcmp(ended, "interrupted") == 0 ||
                            error_runtime(error, "the recorder stopped early: %s", ended));
    json_decref(totals);
    return whole;
}

bool onlookers_stop(struct onlookers *onlookers, struct onlooking *seen, struct error *error)
{
    seen->updates_hz =
        (double)onlookers->updates * NS_PER_S / (double)(clock_now_ns() - onlookers->start_ns);
    onlookers->stopping = true;
    thread_join(&onlookers->client);
    bool done = onlookers->attached &&
                (!onlookers->failed || error_runtime(error, "the dashboard stopped answering")) &&
                finish_recording(&onlookers->recorder, seen, error);
    dismiss(&onlookers->web);
    dismiss(&onlookers->recorder);
    unlink(standin_recording());
    return done;
}
