/* Reads the file of another program through a mapping. That program may cut the file short as it
 * restarts, which would be a SIGBUS; here the whole mapping turns to zeros instead. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

/* Shows whether a file has been cut, even if it has grown again since. A mapping then has the new
 * pages, but a GPU keeps the old ones. This is a private copy of the last page: a cut discards it.
 */
struct canary {
    struct mapping page;
    uint64_t mark;
};

/* Sets errno on failure. Either way, close `page` afterwards. */
bool canary_open(struct canary *canary, int file, size_t bytes);
bool canary_lives(const struct canary *canary); /* real-time safe */
