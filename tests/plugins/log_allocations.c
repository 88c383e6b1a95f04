/* For LD_PRELOAD. Appends "thread function" to the file $ALLOCATION_LOG for each call of the
 * allocator from a real-time thread. */
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* glibc's own entries, which spare us dlsym(), itself a caller of calloc(). */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *memory);

static int log_file = -1;

__attribute__((constructor)) static void open_log(void)
{
    const char *path = getenv("ALLOCATION_LOG");
    if (!path || (log_file = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600)) < 0)
        abort();
}

static void note(const char *function)
{
    char line[64] = "";
    prctl(PR_GET_NAME, line);
    if (strcmp(line, "aortc-ingest") != 0 && strcmp(line, "aortc-output") != 0 &&
        strncmp(line, "aortc-worker", strlen("aortc-worker")) != 0)
        return;
    char *end = stpcpy(stpcpy(stpcpy(line + strlen(line), " "), function), "\n");
    if (write(log_file, line, end - line) < 0)
        abort();
}

void *malloc(size_t size)
{
    note(__func__);
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    note(__func__);
    return __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    note(__func__);
    return __libc_realloc(memory, size);
}

void free(void *memory)
{
    note(__func__);
    __libc_free(memory);
}

void *memalign(size_t alignment, size_t size)
{
    note(__func__);
    return __libc_memalign(alignment, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    note(__func__);
    return __libc_memalign(alignment, size);
}

int posix_memalign(void **memory, size_t alignment, size_t size)
{
    note(__func__);
    *memory = __libc_memalign(alignment, size);
    return *memory ? 0 : ENOMEM;
}

void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    note(__func__);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the system call answers
    return (void *)syscall(SYS_mmap, address, size, protection, flags, file, offset);
}
