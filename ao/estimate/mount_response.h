/* What one axis of a mount does, from how the closed loop undoes its moves. The mirrors' commands
 * are fitted to the mount's, through a dead time and a time constant. */
#pragma once

#include "ao/linalg/matrix.h"

#define MOUNT_GOOD_ERROR 0.12
#define MOUNT_WORST_ERROR 0.35
#define MOUNT_MOST_MOVES 20

/* The mean of the mirrors' commands in the frames from `first` to before `end`. */
struct mount_block {
    int first, end;
    int move; /* from 0 */
};

/* It begins as zeros. */
struct mount_response {
    int frames;
    double *commands; /* of the axis, in each frame */
    struct mount_block *blocks;
    struct matrix held; /* (blocks, actuators), in parts of each mirror's range */

    struct matrix shape;             /* one row: what the mirrors take on for a command of 1 */
    double dead_time, time_constant; /* in frames */
    double error; /* of the shape, relative to it; infinite until there are four like moves */
};

/* Frames that are left out had the command of the one before. */
bool mount_response_add_frame(struct mount_response *response, int frame, double command,
                              struct error *error);
bool mount_response_add_block(struct mount_response *response, struct mount_block block,
                              const struct matrix *held, struct error *error);
void mount_response_free(struct mount_response *response);

bool mount_response_fit(struct mount_response *response, struct error *error);

static inline double mount_response_lag(const struct mount_response *response)
{
    return response->dead_time + response->time_constant;
}

/* The next move: to `amplitude`, on the other side, for `hold` frames. */
struct mount_move {
    double amplitude;
    int hold;
};

/* Whether a mirror has gone so far since that block that the move must be cut short. */
bool mount_response_has_swung(const struct mount_response *response, int block);

/* Adapts the move to the fit, up to the `largest` amplitude. False once no more are needed. */
bool mount_response_plan(const struct mount_response *response, struct mount_move *move,
                         double largest);

/* Turns the axes' shapes, one a row, into the matrix that gives the move which undoes a shape.
 * Axes that do much the same share it. `weights` made the commands into parts of their ranges. */
bool mount_response_invert(const struct matrix *shapes, const double *weights, struct error *error);

/* Turns what that matrix gives, from the first axis towards the second. */
void mount_response_turn(const struct matrix *matrix, double angle);
