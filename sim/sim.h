/* A simulated bench, as an ordinary pair of drivers. docs/reference/simulator.md has the model. */
#pragma once

#include "camera/aortc_camera.h"
#include "mirror/aortc_mirror.h"

#include <stdbool.h>

extern const struct aortc_camera_driver sim_camera_driver;
extern const struct aortc_mirror_driver sim_mirror_driver;

/* Main thread. The next camera to be described is the first of a new bench. */
void sim_forget(void);

/* Main thread, before the first frame. A mount does not answer each frame, so the camera must not
 * wait for this open sim mirror. */
void sim_make_mount(void *device);

#define SIM_IMAGE_SIDE 64

/* What a science camera would see. A perfect star has a peak of 1, at pixel SIM_IMAGE_SIDE / 2. */
struct sim_image {
    uint64_t frame; /* the newest that went into it */
    double wavelength_nm, pixel_arcsec;
    float pixels[SIM_IMAGE_SIDE][SIM_IMAGE_SIDE];
};

/* Any ordinary thread, which does the work, with an open sim camera. False if out of memory. */
bool sim_take_image(void *camera, struct sim_image *image);
