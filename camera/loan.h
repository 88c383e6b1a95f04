/* The host's side of a frame that stays in its driver's memory. All is real-time safe. */
#pragma once

#include "base/os/mapping.h"
#include "camera/aortc_camera.h"

/* Lets go of `*held` for `memory`. Either may be NULL. */
static inline void loan_hold(struct aortc_memory **held, struct aortc_memory *memory)
{
    if (memory == *held)
        return;
    if (memory)
        __atomic_fetch_add(&memory->holders, 1, __ATOMIC_RELAXED);
    if (*held) /* pairs with the driver's acquire, before it unmaps */
        __atomic_fetch_sub(&(*held)->holders, 1, __ATOMIC_RELEASE);
    *held = memory;
}

/* Until mapping_leave(), a file that is cut short reads as zeros. Takes NULL. */
static inline void loan_enter(const struct aortc_memory *memory)
{
    mapping_enter(&(struct mapping){memory ? memory->start : NULL, memory ? memory->bytes : 0});
}

/* Whether a frame of that size lies within the memory, if there is any. */
static inline bool loan_fits(const struct aortc_loan *loan, size_t bytes)
{
    const struct aortc_memory *memory = loan->memory;
    return !memory || (memory->intact && bytes <= memory->bytes &&
                       (uintptr_t)loan->pixels - (uintptr_t)memory->start <= memory->bytes - bytes);
}

/* Whether all that has been read of them so far was the frames' own. */
static inline bool loans_intact(const struct aortc_loan *loans, int count)
{
    bool intact = true;
    for (const struct aortc_loan *loan = loans; loan < loans + count; loan++) {
        loan_enter(loan->memory);
        intact &= !loan->memory || loan->memory->intact(loan->memory, loan->ticket);
        mapping_leave();
    }
    return intact;
}
