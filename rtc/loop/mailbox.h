/* Hands one thing at a time from an ordinary thread, which waits, to the output thread, which
 * does not. Senders take turns by a lock of their own. */
#pragma once

#include "base/os/event.h"

#include <stddef.h>

struct mailbox {
    void *_Atomic letter;
    struct event *news; /* wakes the output thread */
    struct event answered;
};

/* Returns once the output thread has answered, perhaps by writing in the letter. */
static inline void mailbox_send(struct mailbox *mailbox, void *letter)
{
    atomic_store(&mailbox->letter, letter);
    event_signal(mailbox->news);
    for (uint32_t seen; seen = event_read(&mailbox->answered), atomic_load(&mailbox->letter);)
        event_wait(&mailbox->answered, seen, INT64_MAX);
}

static inline void *mailbox_peek(struct mailbox *mailbox)
{
    return atomic_load(&mailbox->letter);
}

static inline void mailbox_answer(struct mailbox *mailbox)
{
    atomic_store(&mailbox->letter, NULL);
    event_signal(&mailbox->answered);
}
