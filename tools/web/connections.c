#include "tools/web/connections.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>

/* With a file for each that is served, both queues keep well within the usual 1024 descriptors. */
#define MOST_IN_A_QUEUE 200

struct connection {
    int socket;
    struct queue *queue; /* NULL once it has been shut down */
    TAILQ_ENTRY(connection) neighbours;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct queue {
    TAILQ_HEAD(, connection) connections; /* the oldest first */
    int count;
} queues[CONNECTION_QUEUES] = {{TAILQ_HEAD_INITIALIZER(queues[0].connections), 0},
                               {TAILQ_HEAD_INITIALIZER(queues[1].connections), 0}};

static void leave_queue(struct connection *connection)
{
    TAILQ_REMOVE(&connection->queue->connections, connection, neighbours);
    connection->queue->count--;
    connection->queue = NULL;
}

static void join_queue(struct connection *connection, struct queue *queue)
{
    if (queue->count == MOST_IN_A_QUEUE) {
        struct connection *oldest = TAILQ_FIRST(&queue->connections);
        shutdown(oldest->socket, SHUT_RDWR);
        leave_queue(oldest);
    }
    TAILQ_INSERT_TAIL(&queue->connections, connection, neighbours);
    queue->count++;
    connection->queue = queue;
}

struct connection *connection_add(int socket)
{
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection)
        return NULL;
    connection->socket = socket;
    pthread_mutex_lock(&lock);
    join_queue(connection, &queues[CONNECTIONS_WAITING]);
    pthread_mutex_unlock(&lock);
    return connection;
}

void connection_move(struct connection *connection, enum connection_queue queue)
{
    pthread_mutex_lock(&lock);
    if (connection && connection->queue) {
        leave_queue(connection);
        join_queue(connection, &queues[queue]);
    }
    pthread_mutex_unlock(&lock);
}

void connection_remove(struct connection *connection)
{
    pthread_mutex_lock(&lock);
    if (connection && connection->queue)
        leave_queue(connection);
    pthread_mutex_unlock(&lock);
    free(connection);
}
