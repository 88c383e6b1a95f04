/* A shape that a client holds on the mirror for as long as it is connected. */
#pragma once

#include "rtc/parameters/store.h"

/* Entered. A NULL shape takes the poke away. */
bool poke_set(struct store *store, int connection, const float *shape, struct loop_change *where,
              struct error *error);

/* Entered. Takes the poke away if it is this connection's. */
void poke_end(struct store *store, int connection);
