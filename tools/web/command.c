/* aortc web: the dashboard's server, from its options to its end. */
#include "base/core/log.h"
#include "base/os/endpoint.h"
#include "base/os/interrupt.h"
#include "tools/commands.h"
#include "tools/web/assets.h"
#include "tools/web/server.h"

#include <arpa/inet.h>
#include <cblas.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_PORT 8080

struct place_to_listen {
    const char *address;
    int port;
    union server_address binary;
    char host[INET6_ADDRSTRLEN + 2]; /* the address as a URL has it */
    bool anywhere;
};

static bool check_address(struct place_to_listen *place, struct error *error)
{
    struct in_addr four;
    struct in6_addr six;
    bool is_four = inet_pton(AF_INET, place->address, &four) == 1;
    if (!is_four && inet_pton(AF_INET6, place->address, &six) != 1)
        return error_input(error, "--listen takes an IP address, not \"%s\"", place->address);
    if (is_four)
        place->binary.four = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = four};
    else
        place->binary.six = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_addr = six};
    snprintf(place->host, sizeof place->host, is_four ? "%s" : "[%s]", place->address);
    place->anywhere = is_four ? four.s_addr == INADDR_ANY : IN6_IS_ADDR_UNSPECIFIED(&six);
    if (is_four ? ntohl(four.s_addr) >> 24 != IN_LOOPBACKNET : !IN6_IS_ADDR_LOOPBACK(&six))
        log_warning(
            "the token and all else travel to %s unencrypted; an ssh tunnel to loopback is safer",
            place->address);
    return true;
}

/* Children work in the calibration folder, and find the socket in their environment. */
static bool fix_socket(const char *given, struct error *error)
{
    struct sockaddr_un address;
    if (!endpoint_address(&address, given, error))
        return false;
    if (!endpoint_named(given))
        return true;
    char folder[PATH_MAX] = "", path[2 * PATH_MAX];
    if (*address.sun_path != '/' && !getcwd(folder, sizeof folder))
        return error_runtime(error, "cannot tell the working directory: %m");
    snprintf(path, sizeof path, "%s%s%s", folder, *folder ? "/" : "", address.sun_path);
    return endpoint_address(&address, path, error) &&
           (setenv("AORTC_SOCKET", path, 1) == 0 || error_no_memory(error));
}

static void announce(const struct web *web, const struct place_to_listen *place, bool json)
{
    const char *host = web->gate.hosts.count ? web->gate.hosts.items[0] : "localhost";
    json_t *url = json_sprintf("http://%s:%d/?token=%s", host, place->port, web->gate.token);
    json_t *reply =
        json_pack("{sosiss}", "url", url, "port", place->port, "token", web->gate.token);
    if (json)
        json_print(reply);
    else
        puts(json_member_text(reply, "url"));
    fflush(stdout);
    json_decref(reply);
    if (!json && isatty(STDERR_FILENO))
        log_info("open that address in a browser; from another machine, first `ssh -L "
                 "%d:localhost:%d` to this one. Ctrl-C ends the dashboard, and not the loop",
                 place->port, place->port);
}

static void tidy(pthread_mutex_t *lock, struct monitor *monitor)
{
    if (pthread_mutex_trylock(lock) != 0)
        return;
    monitor_tidy(monitor);
    pthread_mutex_unlock(lock);
}

static bool serve(struct web *web, struct place_to_listen *place, bool json, struct error *error)
{
    affinity_lower_priority(SCHED_OTHER);
    openblas_set_num_threads(1);
    assets_check();
    interrupt_catch(true);
    sem_init(&web->turns, 0, WEB_TURNS);
    struct MHD_Daemon *server = server_start(web, place->binary, &place->port);
    if (server) {
        signal(SIGCHLD, SIG_DFL); /* or the children's exit statuses would be lost */
        announce(web, place, json);
        while (!interrupt_came()) {
            tidy(&web->frames.lock, &web->frames.monitor);
            tidy(&web->spectra.lock, &web->spectra.monitor);
            nanosleep(&(struct timespec){.tv_sec = 1}, NULL); /* which a signal cuts short */
        }
        server_stop(server);
    }
    return server ||
           error_runtime(error,
                         "cannot listen at %s:%d: the port is taken or not allowed, or the address "
                         "is not this machine's; try `--port 0`, which takes a free one",
                         place->host, place->port);
}

static void release(struct web *web)
{
    for (int group = 0; group < GROUPS; group++)
        job_close(&web->jobs[group]);
    monitor_close(&web->frames.monitor);
    frame_summary_free(&web->frames.summary);
    json_decref(web->frames.science.size);
    free(web->frames.science.pixels);
    monitor_close(&web->spectra.monitor);
    projection_free(&web->spectra.projection);
    json_decref(web->tasks);
}

bool command_web(int argc, char **argv, struct error *error)
{
    struct web web = {.jobs = {JOB_READY, JOB_READY, JOB_READY},
                      .frames.lock = PTHREAD_MUTEX_INITIALIZER,
                      .spectra.lock = PTHREAD_MUTEX_INITIALIZER};
    struct place_to_listen place = {.address = "127.0.0.1", .port = DEFAULT_PORT};
    const char *socket_path = NULL, *token_path = NULL;
    bool json = false;
    const struct command_option options[] = {
        {"port", "N", "To listen at; 0 takes a free one (default: 8080)", .integer = &place.port,
         .min = 0, .max = 65535},
        {"listen", "ADDRESS", "To listen at (default: 127.0.0.1)", .text = &place.address},
        {"host", "NAME", "Another name by which browsers may call this machine; may be repeated",
         .list = &web.gate.hosts},
        {"metrics-token", "FILE", "Holds a lasting token, which opens /metrics and nothing else",
         .text = &token_path},
        option_socket(&socket_path),
        option_json(&json),
    };
    const struct usage usage = {
        "aortc web [options]",
        "Serves the dashboard until Ctrl-C, and prints its address. That holds a token, without\n"
        "which the page shows nothing. It may be started before the service, and outlasts it.",
        "aortc web --port 8080",
        0,
        0,
        options,
        COUNT_OF(options)};
    struct words operands, *hosts = &web.gate.hosts;
    if (!options_parse(&usage, argc, argv, &operands, error) || !check_address(&place, error) ||
        !fix_socket(socket_path, error) || !gate_make_token(&web.gate, error) ||
        (token_path && !gate_read_metrics_token(&web.gate, token_path, error)))
        return false;
    if (!place.anywhere && hosts->count < WORDS_MAX)
        hosts->items[hosts->count++] = place.host;
    bool served = ((web.tasks = job_table_describe()) || error_no_memory(error)) &&
                  serve(&web, &place, json, error);
    release(&web);
    return served;
}
