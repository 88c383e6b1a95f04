/* Stands between the guard and a driver, so that a device that has failed can be opened afresh
 * while the output thread goes on trying to park it. */
#pragma once

#include "mirror/mirror.h"

#include <stdatomic.h>

struct port {
    const struct aortc_mirror_driver *driver;
    void *_Atomic device;           /* NULL while it is closed, and then a send fails with ENODEV */
    atomic_bool failed;             /* a send has, since it was opened */
    atomic_bool sending;            /* kept up only after a failure */
    char words[MIRROR_WORDS_BYTES]; /* on the last failure; the output thread's alone */
};

/* What the guard is given. */
struct mirror port_mirror(struct port *port);

/* Ordinary threads, one at a time. Closing needs a port that has failed, or no output thread. */
void port_close(struct port *port);
void port_attach(struct port *port, void *device);
