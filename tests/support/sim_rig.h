/* The default simulated bench, through its two drivers. There is one at a time. */
#pragma once

#include "sim/sim.h"
#include "tests/support/drivers.h"
#include "tests/support/test.h"

#define SIDE 96
#define AREA ((size_t)SIDE * SIDE)
#define ACTUATORS 97
#define SLOPES 200
#define BIAS 100
#define FLUX 5000

extern struct test_camera sim_rig_camera;

/* `settings` are the camera's, such as "turbulence=off delay=1". */
void sim_rig_open(const char *settings);
void sim_rig_close(void);

const uint16_t *sim_rig_next_frame(void);
void sim_rig_answer(const float *command);

/* Of the next frame: centres of gravity, or 0 for boxes with less than a third of the light. */
void sim_rig_measure(float *slopes);
