/* The other end of a service's camera and mirror: what a lab's own programs would be. */
#pragma once

#include "bench/plan.h"
#include "bench/take.h"

struct link {
    enum plan_driver driver;
    const struct workload *workload;
    char camera_keys[96], mirror_keys[96]; /* the service's, as lines of its INI file */

    int camera_socket, mirror_socket;
    struct ring *frames, *commands;
    struct telemetry_pixels *entry; /* being written */
    uint64_t next_command;

    uint16_t *pixels; /* a frame for UDP */
    char *received;
    float *command;
};

/* Before the service starts, and after; the temporary folder is open. Call link_close() whatever
 * they return. */
bool link_open(struct link *link, enum plan_driver driver, const struct workload *workload,
               struct error *error);
bool link_attach(struct link *link, struct error *error);
void link_close(struct link *link);

/* The rest is real-time safe. Rows are written, and then sent or reported. */
void link_write(struct link *link, uint64_t number, int first_row, int end_row);

/* Returns the time just before the last datagram went, or the ring's count or rows. */
int64_t link_send(struct link *link, uint64_t number, int first_row, int end_row);

/* The number of the frame whose command is now in `command`, or 0 if none has come. */
uint64_t link_receive(struct link *link);
