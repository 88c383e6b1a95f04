#include "base/os/event.h"

#include "base/os/clock.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Both sides write one counter and then read the other, sequentially consistent: either the
 * signaller sees the sleeper, or the kernel sees the new count and does not sleep. */

void event_signal(struct event *event)
{
    atomic_fetch_add(&event->count, 1);
    if (atomic_load(&event->sleepers) > 0)
        syscall(SYS_futex, &event->count, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

void event_wait(struct event *event, uint32_t seen, int64_t deadline_ns)
{
    struct timespec deadline = clock_timespec(deadline_ns);
    atomic_fetch_add(&event->sleepers, 1);
    syscall(SYS_futex, &event->count, FUTEX_WAIT_BITSET_PRIVATE, seen, &deadline, NULL,
            FUTEX_BITSET_MATCH_ANY);
    atomic_fetch_sub(&event->sleepers, 1);
}
