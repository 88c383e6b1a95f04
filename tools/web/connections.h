/* There is always room for a new connection, since it may bring a Park: when a queue is full, the
 * connection that has been there longest is shut down. Any thread may call these. */
#pragma once

enum connection_queue {
    CONNECTIONS_WAITING, /* idle, sending a request, or being answered without the token */
    CONNECTIONS_SERVED,  /* being answered with it, so that no stranger ends a download */
    CONNECTION_QUEUES,
};

/* Starts among the waiting. NULL, which the others take, if out of memory. */
struct connection *connection_add(int socket);
void connection_move(struct connection *connection, enum connection_queue queue);

/* Before the socket is closed. */
void connection_remove(struct connection *connection);
