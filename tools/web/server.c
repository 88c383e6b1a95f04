#include "tools/web/server.h"

#include "tools/web/connections.h"

#include <stdlib.h>
#include <string.h>

/* The thread-local data of OpenBLAS and CUDA lie on the stack too. */
#define STACK_BYTES ((size_t)8 << 20)
#define SILENCE_S 20U

/* Far more than the queues hold: those that were shut down take a moment to go. */
#define MOST_CONNECTIONS 4096U

static void note_connection(void *unused, struct MHD_Connection *connection, void **entry,
                            enum MHD_ConnectionNotificationCode event)
{
    (void)unused;
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *entry = connection_add(
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else
        connection_remove(*entry);
}

static void move_to_queue(struct MHD_Connection *connection, enum connection_queue queue)
{
    connection_move(
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context,
        queue);
}

static void end_request(void *unused, struct MHD_Connection *connection, void **exchange,
                        enum MHD_RequestTerminationCode why)
{
    (void)unused, (void)why;
    free(*exchange);
    *exchange = NULL;
    move_to_queue(connection, CONNECTIONS_WAITING);
}

static bool announces_too_much(const struct exchange *exchange)
{
    const char *length = http_header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return length && strtoull(length, NULL, 10) > HTTP_BODY_BYTES;
}

/* Called for the headers, then for each piece of the body, and once more at its end. */
static enum MHD_Result take_request(void *web, struct MHD_Connection *connection, const char *path,
                                    const char *method, const char *version, const char *piece,
                                    size_t *piece_bytes, void **kept)
{
    (void)version;
    struct exchange *exchange = *kept;
    if (!exchange) {
        if (!(exchange = *kept = malloc(sizeof *exchange)))
            return MHD_NO;
        *exchange = (struct exchange){.connection = connection, .method = method, .path = path};
        if (!announces_too_much(exchange))
            return MHD_YES;
    } else if (*piece_bytes) {
        if (*piece_bytes > HTTP_BODY_BYTES - exchange->body_bytes)
            return MHD_NO;
        memcpy(exchange->body + exchange->body_bytes, piece, *piece_bytes);
        exchange->body_bytes += *piece_bytes;
        *piece_bytes = 0;
        return MHD_YES;
    }
    if (gate_shows(exchange, ((struct web *)web)->gate.token))
        move_to_queue(connection, CONNECTIONS_SERVED);
    return web_route(web, exchange) ? MHD_YES : MHD_NO;
}

struct MHD_Daemon *server_start(struct web *web, union server_address address, int *port)
{
    bool six = address.any.sa_family == AF_INET6;
    *(six ? &address.six.sin6_port : &address.four.sin_port) = htons(*port);
    struct MHD_Daemon *server =
        MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
                             MHD_USE_ITC | (six ? MHD_USE_IPv6 : 0),
                         *port, NULL, NULL, take_request, web,                //
                         MHD_OPTION_SOCK_ADDR, &address.any,                  //
                         MHD_OPTION_THREAD_STACK_SIZE, STACK_BYTES,           //
                         MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS,       //
                         MHD_OPTION_CONNECTION_TIMEOUT, SILENCE_S,            //
                         MHD_OPTION_NOTIFY_CONNECTION, note_connection, NULL, //
                         MHD_OPTION_NOTIFY_COMPLETED, end_request, NULL, MHD_OPTION_END);
    if (server)
        *port = MHD_get_daemon_info(server, MHD_DAEMON_INFO_BIND_PORT)->port;
    return server;
}

void server_stop(struct MHD_Daemon *server)
{
    MHD_stop_daemon(server);
}
