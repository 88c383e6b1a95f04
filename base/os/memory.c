#include "base/os/memory.h"

#include "base/core/common.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define PAGE ((size_t)4096)
#define HUGE_PAGE ((size_t)2 << 20)

#define COPY_AHEAD_BYTES 4096

static atomic_bool locked;

static void *reserve(size_t count, size_t size, size_t *padded_bytes)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return NULL;
    /* Arrays that are walked together and start at the same place in a page never make a load
     * look as if it depended on an earlier store. */
    size_t alignment = bytes >= HUGE_PAGE / 8 ? HUGE_PAGE : bytes >= PAGE ? PAGE : CACHE_LINE;
    bytes = ROUND_UP(GREATER(bytes, 1), alignment);
    void *memory = aligned_alloc(alignment, bytes);
    if (!memory)
        return NULL;
    if (alignment == HUGE_PAGE)
        madvise(memory, bytes, MADV_HUGEPAGE); /* a wish: small pages work too */
    if (locked)
        mlock2(memory, bytes, MLOCK_ONFAULT); /* likewise: past the limit it still serves */
    *padded_bytes = bytes;
    return memory;
}

void *memory_zeroed(size_t count, size_t size)
{
    size_t bytes;
    void *memory = reserve(count, size, &bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

void *memory_untouched(size_t count, size_t size)
{
    return reserve(count, size, &(size_t){0});
}

void memory_map_now(void *memory, size_t bytes)
{
    size_t before = (uintptr_t)memory % sysconf(_SC_PAGESIZE);
    madvise((char *)memory - before, before + bytes, MADV_POPULATE_WRITE);
}

void memory_give_back(const void *memory, size_t bytes)
{
    size_t page = sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)memory % page;
    if (bytes >= skipped + page) /* locked pages refuse, and stay */
        madvise((char *)memory + skipped, (bytes - skipped) / page * page, MADV_DONTNEED);
}

void memory_copy_past_cache(void *to, const void *from, size_t bytes)
{
    size_t done = 0;
#ifdef __SSE2__
    done = LESSER(-(uintptr_t)to % CACHE_LINE, bytes);
    memcpy(to, from, done);
    for (; done + CACHE_LINE <= bytes; done += CACHE_LINE) {
        __builtin_prefetch((const char *)from + done + COPY_AHEAD_BYTES, 0, 2);
        const __m128i *source = (const __m128i *)((const char *)from + done);
        __m128i *target = (__m128i *)((char *)to + done);
        for (size_t i = 0; i < CACHE_LINE / sizeof *source; i++)
            _mm_stream_si128(target + i, _mm_loadu_si128(source + i));
    }
#endif
    memcpy((char *)to + done, (const char *)from + done, bytes - done);
}

void memory_end_copies(void)
{
#ifdef __SSE2__
    _mm_sfence();
#endif
}

/* Not MCL_FUTURE, under which a later upload fails at the limit. On fault, since CUDA and OpenBLAS
 * reserve gigabytes that they never touch. */
int memory_lock(void)
{
    locked = mlockall(MCL_CURRENT | MCL_ONFAULT) == 0;
    return locked ? 0 : errno;
}
