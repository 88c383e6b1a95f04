/* The benchmark's GigE Vision camera. Aravis's fake one answers on the control channel, but sends a
 * frame in one burst, so the stream is our own. */
#pragma once

#include "bench/workload.h"

#define SENDER_ADDRESS "127.0.0.1"
#define SENDER_MBPS 1000

/* The fake camera's own frames go nowhere. At this rate its thread also keeps still. */
#define SENDER_IDLE_HZ "0.1"

struct sender;

struct sender *sender_create(const struct workload *workload, int packet_size, struct error *error);
void sender_destroy(struct sender *sender); /* takes NULL */

/* Moments just before a frame's first packet, and its last payload, were handed to the kernel. */
struct sent {
    int64_t first_ns, last_ns;
};

/* Sends frames numbered from 1 to where the driver has asked for them. After a stall it takes the
 * next free slot, so no burst of frames follows. */
bool sender_play(struct sender *sender, double rate_hz, struct sent *sent, size_t frames,
                 struct thread_wish wish, struct error *error);
