/* The keys of the `sim` camera. */
#pragma once

#include "camera/aortc_camera.h"

enum sim_key {
    /* The bench's, which the first camera sets for all. */
    SIM_FRAME_RATE,
    SIM_DELAY,
    SIM_LOCKSTEP,
    SIM_DIAMETER,
    SIM_OBSCURATION,
    SIM_STROKE,
    SIM_TURBULENCE,
    SIM_R0,
    SIM_OUTER_SCALE,
    SIM_WIND_SPEED,
    SIM_WIND_DIRECTION,
    SIM_VIBRATION,
    SIM_VIBRATION_HZ,
    SIM_VIBRATION_DIRECTION,
    SIM_BENCH_KEYS,

    /* Each camera's own. */
    SIM_SEED = SIM_BENCH_KEYS,
    SIM_LENSLETS,
    SIM_LENSLET_PIXELS,
    SIM_PIXEL_SCALE,
    SIM_LIGHT,
    SIM_FLUX,
    SIM_EXTENDED,
    SIM_CONTRAST,
    SIM_BIAS,
    SIM_READ_NOISE,
    SIM_KEYS,
};

extern const struct aortc_key sim_keys[SIM_KEYS];
