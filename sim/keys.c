#include "sim/keys.h"

#define INTEGER AORTC_KEY_INTEGER
#define NUMBER AORTC_KEY_NUMBER
#define SWITCH AORTC_KEY_SWITCH
#define LIVE 1

// clang-format off
#define LAYER(n, height, speed, direction) \
    [SIM_LAYERS + ((n) - 2) * SIM_LAYER_KEYS] = \
    {"layer" #n "_fraction", NUMBER, LIVE, "0", 0, 1, NULL, "Of the turbulence; the ground has the rest"}, \
    {"layer" #n "_height", NUMBER, LIVE, #height, 0, 30000, "m", "Above the telescope"}, \
    {"layer" #n "_speed", NUMBER, LIVE, #speed, 0, 200, "m/s", "Of its wind"}, \
    {"layer" #n "_direction", NUMBER, LIVE, #direction, -360, 360, "degrees", "Where that blows to"}
// clang-format on

const struct aortc_key sim_keys[SIM_KEYS] = {
    [SIM_FRAME_RATE] = {"frame_rate", NUMBER, 0, "500", 0.1, 1e5, "Hz", "Frames each second"},
    [SIM_DELAY] = {"delay", NUMBER, 0, "2", 1, 100, "frames",
                   "The command for frame n is first seen in frame n + delay; may be fractional"},
    [SIM_LOCKSTEP] = {"lockstep", SWITCH, LIVE, "off",
                      .help = "A frame follows the answer to the last, not the clock"},
    [SIM_DIAMETER] = {"diameter", NUMBER, 0, "2", 0.1, 100, "m", "Of the telescope's pupil"},
    [SIM_OBSCURATION] = {"obscuration", NUMBER, 0, "0.25", 0, 0.9, NULL,
                         "The central shadow, as a fraction of the diameter"},
    [SIM_STROKE] = {"stroke", NUMBER, 0, "3500", 1, 1e6, "nm",
                    "The optical path at a lone actuator with a command of 1"},
    [SIM_TURBULENCE] = {"turbulence", SWITCH, LIVE, "on",
                        .help = "Off gives a flat wavefront, for calibration"},
    [SIM_R0] = {"r0", NUMBER, LIVE, "0.13", 0.01, 100, "m", "Fried's parameter at 500 nm"},
    [SIM_OUTER_SCALE] = {"outer_scale", NUMBER, 0, "25", 1, 1000, "m", "Of the turbulence"},
    [SIM_WIND_SPEED] = {"wind_speed", NUMBER, LIVE, "10", 0, 200, "m/s", "Of the ground layer"},
    [SIM_WIND_DIRECTION] = {"wind_direction", NUMBER, LIVE, "30", -360, 360, "degrees",
                            "Where the wind blows to, from +x towards +y"},
    [SIM_VIBRATION] = {"vibration", NUMBER, LIVE, "0", 0, 100, "arcsec",
                       "The amplitude of a sine wave of tilt"},
    [SIM_VIBRATION_HZ] = {"vibration_hz", NUMBER, LIVE, "50", 0, 5e4, "Hz", "Its frequency"},
    [SIM_VIBRATION_DIRECTION] = {"vibration_direction", NUMBER, LIVE, "0", -360, 360, "degrees",
                                 "Its direction, from +x towards +y"},
    [SIM_SHIFT_X] = {"shift_x", NUMBER, LIVE, "0", -10, 10, "lenslets",
                     "Of the mirror's centre on the pupil"},
    [SIM_SHIFT_Y] = {"shift_y", NUMBER, LIVE, "0", -10, 10, "lenslets", "The same along y"},
    [SIM_ROTATION] = {"rotation", NUMBER, LIVE, "0", -3600, 3600, "degrees",
                      "Of the mirror about its centre, from +x towards +y"},
    [SIM_MAGNIFICATION] = {"magnification", NUMBER, LIVE, "1", 0.5, 2, NULL,
                           "Of the mirror on the pupil"},
    [SIM_DRIFT_TIME] = {"drift_time", NUMBER, LIVE, "0", 0, 1e6, "s",
                        "That a change of the mirror's place, r0 or vibration_hz takes"},
    [SIM_CLOUD] = {"cloud", NUMBER, LIVE, "0", 0, 1, NULL,
                   "The part of the light that a cloud takes"},
    [SIM_CLOUD_TIME] = {"cloud_time", NUMBER, LIVE, "0", 0, 1e6, "s",
                        "That a cloud lasts; 0 for ever"},
    [SIM_CLOUD_PERIOD] = {"cloud_period", NUMBER, LIVE, "0", 0, 1e6, "s",
                          "From one cloud to the next; 0 for only one"},
    LAYER(2, 4000, 12, 120),
    LAYER(3, 8000, 18, -60),
    LAYER(4, 12000, 25, -160),

    [SIM_SEED] = {"seed", INTEGER, 0, "1", 0, INT32_MAX, NULL, "Of the turbulence and the noise"},
    [SIM_LENSLETS] = {"lenslets", INTEGER, 0, "10", 1, 100, NULL, "Across the pupil"},
    [SIM_LENSLET_PIXELS] = {"lenslet_pixels", INTEGER, 0, "8", 2, 32, "px", "The side of a box"},
    [SIM_PIXEL_SCALE] = {"pixel_scale", NUMBER, 0, "0.5", 0.01, 100, "arcsec",
                         "The tilt that moves a spot by one pixel"},
    [SIM_LIGHT] = {"light", SWITCH, LIVE, "on", .help = "Off gives dark frames"},
    [SIM_FLUX] = {"flux", NUMBER, LIVE, "5000", 0, 1e9, "photons",
                  "Through a fully lit lenslet in one frame"},
    [SIM_EXTENDED] = {"extended", SWITCH, LIVE, "off",
                      .help = "A mottled scene that fills each box, in place of the star"},
    [SIM_CONTRAST] = {"contrast", NUMBER, LIVE, "0.2", 0, 0.5, NULL,
                      "The scene's rms over its mean"},
    [SIM_BIAS] = {"bias", NUMBER, 0, "100", 0, UINT16_MAX, "counts", "Added to every pixel"},
    [SIM_READ_NOISE] = {"read_noise", NUMBER, 0, "1", 0, 1e4, "counts", "The rms in each pixel"},
    [SIM_STAR_X] = {"star_x", NUMBER, 0, "0", -600, 600, "arcsec", "Where its star is"},
    [SIM_STAR_Y] = {"star_y", NUMBER, 0, "0", -600, 600, "arcsec", "The same along y"},
    [SIM_LASER_HEIGHT] = {"laser_height", NUMBER, 0, "0", 0, 1e6, "m",
                          "Makes its star a laser at this height; 0 for a natural one"},
};
