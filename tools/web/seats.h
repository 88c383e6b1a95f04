/* There is always room for a new connection, since it may bring a Park: when a row of seats is
 * full, the connection that has sat there longest is shut down. Any thread may call these. */
#pragma once

enum seat_row {
    SEATS_WAITING, /* idle, sending a request, or being answered without the token */
    SEATS_SERVED,  /* being answered with it, so that no stranger ends a download */
    SEAT_ROWS,
};

/* Starts among the waiting. NULL, which the others take, if out of memory. */
struct seat *seat_take(int socket);
void seat_move(struct seat *seat, enum seat_row row);

/* Before the socket is closed. */
void seat_leave(struct seat *seat);
