/* The gain and the leak that leave one mode the least residual, within its margin. */
#pragma once

#include "ao/control/trials.h"

/* The leak stays as it is unless another between these two does clearly better. */
struct gain_search {
    struct mode_setting start; /* its gain is tried even if that is above 1 */
    double least_leak, most_leak;
};

struct best_gain {
    bool found; /* or no gain has the margin */
    struct mode_setting setting;
    double power;
    double largest; /* gain that the margin allows */
};

bool best_gain_find(const struct mode_loop *loop, struct gain_search search, struct best_gain *best,
                    struct error *error);
