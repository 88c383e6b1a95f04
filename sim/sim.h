/* A simulated bench, as an ordinary pair of drivers. docs/simulator.md has the physics. */
#pragma once

#include "camera/aortc_camera.h"
#include "mirror/aortc_mirror.h"

extern const struct aortc_camera_driver sim_camera_driver;
extern const struct aortc_mirror_driver sim_mirror_driver;
