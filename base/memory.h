/* Memory for real-time threads. */
#pragma once

#include <stddef.h>

/* Zeroed, aligned and padded to whole cache lines, with every page already present, and on huge
 * pages when large. NULL only on failure, also for a count of 0. Release it with free(). */
void *memory_zeroed(size_t count, size_t size);

/* Keeps what the process has mapped so far from being paged out. Returns 0 or an errno. */
int memory_lock(void);
