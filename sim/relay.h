/* Carries commands from the `sim` mirror's thread to the `sim` camera's, without a lock, and holds
 * each back until the frame that first sees it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct relay;

struct relay *relay_create(int actuators, int delay); /* NULL if out of memory */
void relay_destroy(struct relay *relay);              /* takes NULL */

/* Before the first frame, for a mirror that answers only now and then: nobody waits for it. */
void relay_expect_no_answers(struct relay *relay);

/* The mirror's thread. A later command for the same frame replaces the earlier. */
void relay_post(struct relay *relay, uint64_t frame, const float *command);

/* The camera's thread. */

/* Waits for the answer to `frame`, as long as frames are being answered. Past `give_up_ns` it stops
 * expecting answers until another comes. False if `deadline_ns` comes first. */
bool relay_await(struct relay *relay, uint64_t frame, int64_t give_up_ns, int64_t deadline_ns,
                 bool spin);
bool relay_answered(const struct relay *relay, uint64_t frame);

/* The command that this frame sees: zeros before the first. Valid until the next call. */
const float *relay_command(struct relay *relay, uint64_t frame);
