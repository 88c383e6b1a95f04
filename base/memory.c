#include "base/memory.h"

#include "base/common.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define HUGE_PAGE ((size_t)2 << 20)

void *memory_zeroed(size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return NULL;
    size_t alignment = bytes >= HUGE_PAGE / 8 ? HUGE_PAGE : CACHE_LINE;
    bytes = ROUND_UP(GREATER(bytes, 1), alignment);
    void *memory = aligned_alloc(alignment, bytes);
    if (!memory)
        return NULL;
    if (alignment == HUGE_PAGE)
        madvise(memory, bytes, MADV_HUGEPAGE); /* a wish: small pages work too */
    return memset(memory, 0, bytes);
}

/* Not MCL_FUTURE, under which a later upload fails at the limit. On fault, since CUDA and OpenBLAS
 * reserve gigabytes that they never touch. */
int memory_lock(void)
{
    return mlockall(MCL_CURRENT | MCL_ONFAULT) == 0 ? 0 : errno;
}
