#include "base/os/mapping.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BLOCK_BYTES 512            /* of st_blocks */
#define MOST_HOLE_BYTES (64 << 20) /* that are filled now, rather than by the first reads */

static struct sigaction earlier_action;
static _Thread_local volatile struct mapping entered;
static _Thread_local bool takes_faults;

/* Not through mmap(), which a sanitizer replaces with one that is unfit for a signal handler. */
static bool turn_to_zeros(const struct mapping *mapping)
{
    return syscall(SYS_mmap, mapping->start, mapping->bytes, (long)PROT_READ,
                   (long)(MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED), -1L, 0L) != -1;
}

/* On return a faulting instruction runs again: on the zeros, or into the earlier action. */
static void take_fault(int number, siginfo_t *about, void *context)
{
    (void)context;
    const struct mapping mapping = entered;
    bool sent = about->si_code <= 0;
    if (!sent && (uintptr_t)about->si_addr - (uintptr_t)mapping.start < mapping.bytes &&
        turn_to_zeros(&mapping))
        return;
    sigaction(number, &earlier_action, NULL);
    if (sent)
        raise(number);
}

static void catch_faults(void)
{
    struct sigaction action = {.sa_sigaction = take_fault, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, &earlier_action);
}

bool mapping_open(struct mapping *mapping, int file, size_t bytes)
{
    struct stat about;
    if (fstat(file, &about) != 0)
        return false;
    bool solid = bytes <= (size_t)about.st_blocks * BLOCK_BYTES + MOST_HOLE_BYTES;
    void *start = mmap(NULL, bytes, PROT_READ, MAP_SHARED | (solid ? MAP_POPULATE : 0), file, 0);
    *mapping = (struct mapping){start == MAP_FAILED ? NULL : start, bytes};
    return mapping->start;
}

void mapping_close(struct mapping *mapping)
{
    if (mapping->start)
        munmap((void *)mapping->start, mapping->bytes);
    mapping->start = NULL;
}

/* Our threads block every signal, and a fault whose signal is blocked ends the process. */
void mapping_enter(const struct mapping *mapping)
{
    if (mapping->start && !takes_faults) {
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        pthread_once(&once, catch_faults);
        sigset_t faults;
        sigemptyset(&faults);
        sigaddset(&faults, SIGBUS);
        pthread_sigmask(SIG_UNBLOCK, &faults, NULL);
        takes_faults = true;
    }
    entered = *mapping;
    atomic_signal_fence(memory_order_seq_cst);
}

void mapping_leave(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    entered.bytes = 0;
}

static uint64_t read_mark(const struct canary *canary)
{
    mapping_enter(&canary->page);
    uint64_t mark = *(const volatile uint64_t *)canary->page.start;
    mapping_leave();
    return mark;
}

/* The kernel writes the mark, and so takes the fault if the file is short already. */
bool canary_open(struct canary *canary, int file, size_t bytes)
{
    size_t page = sysconf(_SC_PAGESIZE);
    void *start = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_PRIVATE, file,
                       (off_t)((bytes - 1) / page * page));
    canary->page = (struct mapping){start == MAP_FAILED ? NULL : start, page};
    if (start == MAP_FAILED || getrandom(start, sizeof canary->mark, 0) < 0)
        return false;
    canary->mark = read_mark(canary);
    return true;
}

bool canary_lives(const struct canary *canary)
{
    return read_mark(canary) == canary->mark;
}
