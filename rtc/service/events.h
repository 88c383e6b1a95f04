/* What the service writes into its log of events. None of it waits for standard error. */
#pragma once

#include "rtc/parameters/store.h"

/* The user and the program at the other end. For that connection's own thread. */
const char *events_client(int connection);

/* Entered. What the loop has done by itself since the last call: a trip, or a closing. */
void events_note_loop(struct loop *loop);

void events_note_state(enum state state, const char *by);

/* `value` is as a request gave it. */
void events_note_set(const char *key, const json_t *value, const char *by);

void events_note_calibration(struct store *store, const char *by);
