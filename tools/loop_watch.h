/* For clients that must not go on with a loop that has diverged. */
#pragma once

#include "tools/client.h"

/* Waits while the service doubts its loop. Fails if there is a fault, or the check was cut short.
 */
bool loop_watch_verdict(struct client *client, struct error *error);

/* Watches the first frames of a loop that has just closed. Fails if they are dark or end in a
 * fault; if the slopes blow up, does as the other. */
bool loop_watch_closing(struct client *client, struct error *error);
