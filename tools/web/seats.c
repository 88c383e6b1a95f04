#include "tools/web/seats.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>

/* With a file for each that is served, both rows keep well within the usual 1024 descriptors. */
#define SEATS_IN_A_ROW 200

struct seat {
    int socket;
    struct row *row; /* NULL once it has been shut down */
    TAILQ_ENTRY(seat) neighbours;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct row {
    TAILQ_HEAD(, seat) seats; /* the oldest first */
    int count;
} rows[SEAT_ROWS] = {{TAILQ_HEAD_INITIALIZER(rows[0].seats), 0},
                     {TAILQ_HEAD_INITIALIZER(rows[1].seats), 0}};

static void stand_up(struct seat *seat)
{
    TAILQ_REMOVE(&seat->row->seats, seat, neighbours);
    seat->row->count--;
    seat->row = NULL;
}

static void sit_down(struct seat *seat, struct row *row)
{
    if (row->count == SEATS_IN_A_ROW) {
        struct seat *oldest = TAILQ_FIRST(&row->seats);
        shutdown(oldest->socket, SHUT_RDWR);
        stand_up(oldest);
    }
    TAILQ_INSERT_TAIL(&row->seats, seat, neighbours);
    row->count++;
    seat->row = row;
}

struct seat *seat_take(int socket)
{
    struct seat *seat = calloc(1, sizeof *seat);
    if (!seat)
        return NULL;
    seat->socket = socket;
    pthread_mutex_lock(&lock);
    sit_down(seat, &rows[SEATS_WAITING]);
    pthread_mutex_unlock(&lock);
    return seat;
}

void seat_move(struct seat *seat, enum seat_row row)
{
    pthread_mutex_lock(&lock);
    if (seat && seat->row) {
        stand_up(seat);
        sit_down(seat, &rows[row]);
    }
    pthread_mutex_unlock(&lock);
}

void seat_leave(struct seat *seat)
{
    pthread_mutex_lock(&lock);
    if (seat && seat->row)
        stand_up(seat);
    pthread_mutex_unlock(&lock);
    free(seat);
}
