/* Runs a filter's sections on many lanes at once, in double precision. The state is the past of the
 * signal before and after each section (direct form I), which keeps its meaning when coefficients
 * change. All but cascade_create() and cascade_free() is real-time safe. */
#pragma once

#include "ao/control/filter.h"

#include <stdint.h>

/* One signal's past. */
struct cascade_node {
    enum filter_slot slot; /* of the section that it leaves */
    int depth, newest;
    double *rows; /* (depth, lanes), a ring */
};

struct cascade {
    int lanes, node_count;
    size_t stride; /* from row to row */
    struct cascade_node nodes[FILTER_SLOTS + 1];
    double *owed;       /* (sections, lanes): each one's next output, but for its next input */
    double *unprompted; /* the last one's next output, should the first one's input be 0 */
    size_t count;       /* of all these values, which lie together from `unprompted` on */
};

bool cascade_create(struct cascade *cascade, const struct filter *filter, int lanes,
                    filter_allocator *allocate, struct error *error);
void cascade_free(struct cascade *cascade);

void cascade_empty(struct cascade *cascade);

/* Takes over the past of one that ran `before` on the same lanes, and is then done with. That may
 * be itself. A new section has passed everything. */
void cascade_adopt(struct cascade *cascade, const struct filter *filter, struct cascade *old,
                   const struct filter *before);

/* Gives it the past of an input that never changed. Like the two above, it needs a prepare. */
void cascade_settle(struct cascade *cascade, const struct filter *filter, const double *input);

/* Works out `owed` and `unprompted`, after a step or a change of the filter. */
void cascade_prepare(struct cascade *cascade, const struct filter *filter);

/* Takes an input, `missed` frames later than it was due. The output holds until the next step. */
const double *cascade_step(struct cascade *cascade, const struct filter *filter,
                           const double *input, uint64_t missed);
