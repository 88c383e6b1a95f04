/* Carries commands from the `sim` mirror's thread to the `sim` camera's, without a lock, and holds
 * each back until the frame that first sees it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct relay;

/* Main thread. The two drivers are opened apart, so they meet through the process's newest relay.
 */

/* NULL if out of memory. */
struct relay *relay_create(int actuators, int delay);

/* The newest relay, with one more owner; NULL if there is none. */
struct relay *relay_share(void);

/* The last owner frees it. Takes NULL. */
void relay_release(struct relay *relay);

/* The actuators of the camera last described or opened; 0 if there is none, or it has closed. */
void relay_announce(int actuators);
int relay_announced(void);

/* The mirror's thread. A later command for the same frame replaces the earlier. */
void relay_post(struct relay *relay, uint64_t frame, const float *command);

/* The camera's thread. */

/* Waits for the answer to `frame`, as long as frames are being answered. Past `give_up_ns` it stops
 * expecting answers until another comes. False if `deadline_ns` comes first. */
bool relay_await(struct relay *relay, uint64_t frame, int64_t give_up_ns, int64_t deadline_ns,
                 bool spin);

/* The command that this frame sees: zeros before the first. Valid until the next call. */
const float *relay_command(struct relay *relay, uint64_t frame);
