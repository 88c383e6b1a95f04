/* Which of several cameras or mirrors a trip is about. */
#pragma once

#include "camera/joined.h"
#include "rtc/loop/trips.h"

struct fault_source {
    struct joined *joined; /* NULL with one camera */
    struct loop_sections sections;
    _Atomic unsigned cameras, mirrors;      /* a bit for each */
    _Atomic char words[MIRROR_WORDS_BYTES]; /* a mirror's own, for a failed send */
};

/* Output thread, before the fault is shown. */
void fault_source_note(struct fault_source *source, struct trip trip, const struct guard *guard);

/* Puts their sections before a fault's text, and their words after it. Not for real-time threads.
 */
void fault_source_name(const struct fault_source *source, char *text, size_t size);
