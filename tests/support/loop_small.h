/* The loop's rig at a size where each command can be checked against the law. */
#pragma once

#include "tests/support/loop_rig.h"

#define HEIGHT 20 /* the boxes end at row 16 */
#define ACTUATORS 11

/* Takes a cmocka state, as loop_rig_test() makes it. */
struct loop_rig *loop_small_prepare(void **state);
struct loop_rig *loop_small_start_closed(struct loop_rig *rig);

void assert_last_command(struct loop_rig *rig, const float *shape, const double *correction);

/* The frame gets one command, which is the flat and the correction. Only `closed` advances that. */
void assert_answered(struct loop_rig *rig, const struct scene_frame *frame, double *correction);
