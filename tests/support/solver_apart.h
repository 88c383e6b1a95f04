/* Without a GPU, a solver stands in whose memory cannot be touched from outside: it hands out
 * addresses in a range without access, and works on their twins. */
#pragma once

#include "ao/linalg/solver.h"

extern const struct solver solver_apart;

extern struct apart_state {
    int made, alive; /* resident matrices */
    bool fails;
} apart_state;
