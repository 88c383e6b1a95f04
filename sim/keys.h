/* The keys of the `sim` camera. */
#pragma once

#include "camera/aortc_camera.h"

#define SIM_HIGH_LAYERS 3

enum sim_layer_key {
    SIM_LAYER_FRACTION,
    SIM_LAYER_HEIGHT,
    SIM_LAYER_SPEED,
    SIM_LAYER_DIRECTION,
    SIM_LAYER_KEYS,
};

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
    SIM_SHIFT_X,
    SIM_SHIFT_Y,
    SIM_ROTATION,
    SIM_MAGNIFICATION,
    SIM_DRIFT_TIME,
    SIM_CLOUD,
    SIM_CLOUD_TIME,
    SIM_CLOUD_PERIOD,
    SIM_LAYERS, /* the keys of each layer above the ground */
    SIM_BENCH_KEYS = SIM_LAYERS + SIM_HIGH_LAYERS * SIM_LAYER_KEYS,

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
    SIM_STAR_X,
    SIM_STAR_Y,
    SIM_LASER_HEIGHT,
    SIM_KEYS,
};

extern const struct aortc_key sim_keys[SIM_KEYS];
