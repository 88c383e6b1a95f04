/* A guard before a mirror that checks every command with its own code, in float64:
 *
 *     rig = guard_rig_create(rows, columns);  ... change its rules ...  guard_rig_start(rig);
 */
#pragma once

#include "mirror/guard.h"
#include "tests/support/test.h"

#define RIG_ACTUATORS 100
#define RIG_UNSURE 64 /* failed sends in a row */

struct guard_rig {
    int rows, columns, actuators;
    int places[RIG_ACTUATORS];                          /* the actuator in each cell of the grid */
    double min, max, max_step, max_difference, max_sum; /* INFINITY for no limit */
    bool has_ranges;
    double low[RIG_ACTUATORS], high[RIG_ACTUATORS];
    bool disabled[RIG_ACTUATORS];
    float slaves[RIG_ACTUATORS][3];
    int slave_rows;
    float flat[RIG_ACTUATORS]; /* and the starting shape */

    int send_errno; /* what the mirror answers */
    int shape_count;
    float shapes[RIG_UNSURE][RIG_ACTUATORS]; /* that the mirror may hold */

    struct guard *guard;
    struct guard_limits limits;
    struct journal journal;
};

/* Numbered row by row, with limits of -1 and 1 alone. */
struct guard_rig *guard_rig_create(int rows, int columns);
void guard_rig_start(struct guard_rig *rig);
void guard_rig_destroy(struct guard_rig *rig);

void guard_rig_add_slave(struct guard_rig *rig, int slave, int master, float weight);
bool guard_rig_is_slave(const struct guard_rig *rig, int actuator);

/* Replaces the guard by one built from a copy of its limits and its journal. */
void guard_rig_take_over(struct guard_rig *rig);

struct guard_outcome guard_rig_send(struct guard_rig *rig, const float *shape);

/* Sends until the guard has arrived, within `most` commands. Returns how many it took. */
int guard_rig_ramp(struct guard_rig *rig, const float *shape, int most);
