/* Long arithmetic in a client, beside a loop that must not notice it. */
#pragma once

#include "base/core/json.h"

/* OpenBLAS takes a processor newer than itself for one of 2004, and is then several times slower.
 * It chooses as it is loaded, so in that case this starts the program again, told what to use. */
void background_choose_kernels(char **argv);

/* Lowers every thread's priority for good, keeps them off the loop's cores, and gives OpenBLAS a
 * thread for each core that is idle, if a matrix of this side is worth it; such a matrix goes to
 * the service's GPU, or else to one that is free. `status` is the service's, or NULL. */
void background_enter(const json_t *status, const char *socket_path, int side);
