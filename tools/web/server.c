#include "tools/web/server.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#define LEAST_STACK_BYTES ((size_t)8 << 20)
#define THREADS "32" /* a browser keeps up to six */
#define LISTENING_THREAD 0
#define WAKE_US 10000

static _Atomic pid_t listening_thread;

/* Debian's civetweb asks for stacks of 100 KiB, and has no option for more. The thread-local data
 * of OpenBLAS and CUDA alone can fill that, so this stands in for the C library's function. */
int pthread_attr_setstacksize(pthread_attr_t *attributes, size_t bytes)
{
    int (*real)(pthread_attr_t *, size_t) = dlsym(RTLD_NEXT, "pthread_attr_setstacksize");
    return real(attributes, GREATER(bytes, LEAST_STACK_BYTES));
}

static int begin_request(struct mg_connection *connection)
{
    return web_route(mg_get_request_info(connection)->user_data, connection);
}

static void mask_alarm(int how)
{
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(how, &alarm, NULL);
}

static void *begin_thread(const struct mg_context *server, int kind)
{
    (void)server;
    if (kind == LISTENING_THREAD) {
        listening_thread = gettid();
        mask_alarm(SIG_UNBLOCK);
    }
    return NULL;
}

/* OpenBLAS's threads began before the alarm was blocked, and one of them may get it every time. */
static void wake(int signal_number)
{
    int cause = errno;
    if (gettid() != listening_thread)
        tgkill(getpid(), listening_thread, signal_number);
    errno = cause;
}

/* civetweb's listening thread looks at its order to stop only every 2 s, unless it is woken. */
void server_stop(struct mg_context *server)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = wake}, NULL);
    ualarm(WAKE_US, WAKE_US);
    mg_stop(server);
    ualarm(0, 0);
    mg_exit_library();
}

struct mg_context *server_start(struct web *web, const char *host, int *port, struct error *error)
{
    char where[128];
    snprintf(where, sizeof where, "%.100s:%d", host, *port);
    const char *options[] = {"listening_ports",    where,   "num_threads", THREADS,
                             "enable_keep_alive",  "yes",   "tcp_nodelay", "1",
                             "request_timeout_ms", "20000", NULL};
    mask_alarm(SIG_BLOCK);
    mg_init_library(MG_FEATURES_IPV6);
    struct mg_context *server = mg_start(
        &(struct mg_callbacks){.begin_request = begin_request, .init_thread = begin_thread}, web,
        options);
    if (!server) {
        mg_exit_library();
        error_runtime(error,
                      "cannot listen at %s: the port is taken or not allowed, or the address is "
                      "not this machine's; try `--port 0`, which takes a free one",
                      where);
        return NULL;
    }
    struct mg_server_port bound;
    if (mg_get_server_ports(server, 1, &bound) == 1)
        *port = bound.port;
    return server;
}
