/* Memory for real-time threads. */
#pragma once

#include <stddef.h>

/* Zeroed, aligned and padded to whole cache lines, with every page already present, and on huge
 * pages when large. NULL only on failure, also for a count of 0. Release it with free(). */
void *memory_zeroed(size_t count, size_t size);

/* The same, but with any content, and taking up room only as it is written. */
void *memory_untouched(size_t count, size_t size);

/* Asks for all their pages at once, and leaves the content alone. */
void memory_map_now(void *memory, size_t bytes);

/* Returns the whole pages among these bytes to the system, and with them their content. */
void memory_give_back(const void *memory, size_t bytes);

/* memcpy() for bytes that this core will not want again: the copy bypasses its cache. */
void memory_copy_past_cache(void *to, const void *from, size_t bytes);

/* Follows the last such copy, since a release does not order its stores. */
void memory_end_copies(void);

/* Keeps what the process has mapped so far, and what memory_zeroed() gives later, from being paged
 * out. Returns 0 or an errno. */
int memory_lock(void);
