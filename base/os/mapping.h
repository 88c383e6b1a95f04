/* Reads the file of another program through a mapping. That program may cut the file short as it
 * restarts, which would be a SIGBUS; here the whole mapping turns to zeros instead. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct mapping {
    const char *start; /* NULL while there is none */
    size_t bytes;
};

/* Sets errno on failure. The mapping outlasts `file`. */
bool mapping_open(struct mapping *mapping, int file, size_t bytes);
void mapping_close(struct mapping *mapping); /* takes one that is not open */

/* Every read lies between these two. Real-time safe; only a thread's first makes a system call. */
void mapping_enter(const struct mapping *mapping);
void mapping_leave(void);
