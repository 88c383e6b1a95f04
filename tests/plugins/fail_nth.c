/* For LD_PRELOAD. Fails a span of the calls of one kind, counted from the start of main() and over
 * all of the program's processes. Of the calls that come by one path, only the first two count:
 * the others would try the same code again. The file $FAILURE_PLAN holds a `struct plan`. */
#undef _FORTIFY_SOURCE /* which defines some of these itself */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <hwloc.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum kind { ALLOCATION, OPEN, SEND };

static struct plan {
    int kind, first, last; /* calls count from 1 */
    atomic_int count;
    atomic_size_t most_bytes; /* of any one allocation */
    char spared[128];         /* libraries whose own calls never fail, such as "libz libm" */
    char failure[128];        /* the first call that failed, and where it came from */
} * plan;

static _Thread_local bool in_hwloc __attribute__((tls_model("initial-exec")));

static bool is_spared(const char *path)
{
    char name[64];
    const char *file = basename(path);
    size_t length = strcspn(file, ".");
    *(char *)mempcpy(name, file, length < sizeof name ? length : sizeof name - 1) = '\0';
    return strncmp(name, "lib", 3) == 0 && strcmp(name, "libc") != 0 && strstr(plan->spared, name);
}

static bool is_repeat(void)
{
    static int seen[1 << 18];
    if (plan->count == 0)
        memset(seen, 0, sizeof seen);
    void *callers[64];
    uint64_t path = 0;
    for (int i = backtrace(callers, 64); i-- > 0;)
        path = (path ^ (uintptr_t)callers[i]) * 0x9e3779b97f4a7c15;
    return seen[path >> 46]++ >= 2;
}

static bool fails(enum kind kind, const char *function, const void *caller)
{
    static const int causes[] = {[ALLOCATION] = ENOMEM, [OPEN] = EMFILE, [SEND] = EIO};
    Dl_info from;
    if (!plan || in_hwloc || plan->kind != (int)kind || !dladdr(caller, &from) ||
        is_spared(from.dli_fname))
        return false;
    bool repeat = is_repeat();
    int number = repeat ? plan->count : ++plan->count;
    if (number < plan->first || number + repeat > plan->last)
        return false;
    /* Whichever fails first: the thread that drew the first number may be held up before this. */
    if (!*plan->failure) {
        char failure[sizeof plan->failure] = "";
        snprintf(failure, sizeof failure, "%s from %s+%#tx", function, basename(from.dli_fname),
                 (const char *)caller - (const char *)from.dli_fbase);
        memcpy(plan->failure, failure, sizeof failure);
    }
    errno = causes[kind];
    return true;
}

static void note_size(size_t bytes)
{
    size_t most = plan ? plan->most_bytes : bytes;
    while (bytes > most && !atomic_compare_exchange_weak(&plan->most_bytes, &most, bytes))
        ;
}

#define FAILS(kind) fails(kind, __func__, __builtin_return_address(0))
#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

/* hwloc crashes when an allocation fails during discovery, also one that libc makes for it. */
#define UNFAILING(name, type)                                                                      \
    int name(type topology)                                                                        \
    {                                                                                              \
        in_hwloc = true;                                                                           \
        int result = NEXT(name)(topology);                                                         \
        in_hwloc = false;                                                                          \
        return result;                                                                             \
    }

UNFAILING(hwloc_topology_init, hwloc_topology_t *)
UNFAILING(hwloc_topology_load, hwloc_topology_t)

// NOLINTBEGIN(bugprone-macro-parentheses): these arguments are lists in parentheses
/* The allocator is reached by glibc's own entries, since dlsym() calls it. */
#define ALLOCATOR(name, real, parameters, arguments, bytes)                                        \
    void *real parameters;                                                                         \
    void *name parameters                                                                          \
    {                                                                                              \
        note_size(bytes);                                                                          \
        return FAILS(ALLOCATION) ? NULL : real arguments;                                          \
    }

#define CALL(kind, type, name, failure, parameters, arguments)                                     \
    type name parameters                                                                           \
    {                                                                                              \
        return FAILS(kind) ? (failure) : NEXT(name) arguments;                                     \
    }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
ALLOCATOR(malloc, __libc_malloc, (size_t size), (size), size)
ALLOCATOR(calloc, __libc_calloc, (size_t count, size_t size), (count, size), count * size)
ALLOCATOR(realloc, __libc_realloc, (void *memory, size_t size), (memory, size), size)
ALLOCATOR(aligned_alloc, __libc_memalign, (size_t alignment, size_t size), (alignment, size), size)
CALL(ALLOCATION, void *, mmap, MAP_FAILED, (void *at, size_t size, int access, int flags, int fd,
     off_t offset), (at, size, access, flags, fd, offset))
CALL(ALLOCATION, int, posix_fallocate, ENOSPC, (int fd, off_t at, off_t size), (fd, at, size))
CALL(ALLOCATION, pid_t, fork, -1, (void), ())
CALL(ALLOCATION, int, pthread_create, EAGAIN, (pthread_t *thread, const pthread_attr_t *attributes,
     void *(*run)(void *), void *argument), (thread, attributes, run, argument))
CALL(ALLOCATION, int, posix_spawn, EAGAIN, (pid_t *child, const char *path,
     const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes,
     char *const words[], char *const settings[]),
     (child, path, actions, attributes, words, settings))

CALL(OPEN, FILE *, fopen, NULL, (const char *path, const char *mode), (path, mode))
CALL(OPEN, FILE *, fopen64, NULL, (const char *path, const char *mode), (path, mode))
CALL(OPEN, FILE *, tmpfile, NULL, (void), ())
CALL(OPEN, int, shm_open, -1, (const char *name, int flags, mode_t mode), (name, flags, mode))
CALL(OPEN, int, memfd_create, -1, (const char *name, unsigned flags), (name, flags))
CALL(OPEN, int, eventfd, -1, (unsigned count, int flags), (count, flags))
CALL(OPEN, int, pipe2, -1, (int ends[2], int flags), (ends, flags))
CALL(OPEN, int, dup, -1, (int fd), (fd))
CALL(OPEN, int, socket, -1, (int domain, int type, int protocol), (domain, type, protocol))
CALL(OPEN, int, socketpair, -1, (int domain, int type, int protocol, int ends[2]),
     (domain, type, protocol, ends))
CALL(OPEN, int, accept4, -1, (int fd, __SOCKADDR_ARG from, socklen_t *size, int flags),
     (fd, from, size, flags))

CALL(SEND, ssize_t, send, -1, (int fd, const void *data, size_t size, int flags),
     (fd, data, size, flags))
CALL(SEND, ssize_t, sendmsg, -1, (int fd, const struct msghdr *message, int flags),
     (fd, message, flags))
CALL(SEND, int, fsync, -1, (int fd), (fd))
CALL(SEND, int, rename, -1, (const char *from, const char *to), (from, to))
CALL(SEND, int, linkat, -1, (int at, const char *from, int to_at, const char *to, int flags),
     (at, from, to_at, to, flags))
// clang-format on

int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return FAILS(OPEN) ? -1 : NEXT(open)(path, flags, mode);
}

typedef int main_function(int count, char **words, char **settings);
static main_function *real_main;

static int begin_main(int count, char **words, char **settings)
{
    const char *path = getenv("FAILURE_PLAN");
    int fd = path ? open(path, O_RDWR) : -1;
    void *shared = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED)
        abort();
    close(fd);
    backtrace(&(void *){0}, 1); /* the first one allocates */
    plan = shared;
    return real_main(count, words, settings);
}

int __libc_start_main(main_function *main, int count, char **words, void *init, void *fini,
                      void *loader_fini, void *stack_end);

int __libc_start_main(main_function *main, int count, char **words, void *init, void *fini,
                      void *loader_fini, void *stack_end)
{
    real_main = main;
    return NEXT(__libc_start_main)(begin_main, count, words, init, fini, loader_fini, stack_end);
}
