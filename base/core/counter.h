/* A count that one real-time thread advances and any thread reads. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* With a single writer there is no need for a locked instruction. */
static inline void counter_add(_Atomic uint64_t *counter, uint64_t amount)
{
    uint64_t count = atomic_load_explicit(counter, memory_order_relaxed);
    atomic_store_explicit(counter, count + amount, memory_order_release);
}
