/* Lets threads sleep until another has news, without a lock:
 *
 *     for (uint32_t seen; seen = event_read(&event), !ready();)
 *         event_wait(&event, seen, deadline_ns);
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

struct event {
    _Atomic uint32_t count;
    _Atomic uint32_t sleepers;
};

static inline uint32_t event_read(struct event *event)
{
    return atomic_load(&event->count);
}

/* Never waits, and makes no system call unless somebody sleeps. */
void event_signal(struct event *event);

/* Returns at a signal later than `seen`, at the deadline, or early for no reason. */
void event_wait(struct event *event, uint32_t seen, int64_t deadline_ns);

/* One turn of a spin loop. */
static inline void event_spin(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}
