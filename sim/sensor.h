/* A Shack-Hartmann sensor and its detector. The lenslets are centred in the frame. */
#pragma once

#include "base/core/random.h"
#include "sim/pupil.h"
#include "sim/scene.h"

struct sensor {
    struct pupil pupil;
    int lenslets; /* across; no more than the pupil is sampled for */
    int width, height;
    int lenslet_pixels;
    double pixel_scale_arcsec;
    float bias, read_noise; /* in counts, of one electron each */
    struct random random;
    float *photons; /* expected in each pixel; the caller supplies width x height of them */
    bool extended;  /* it looks at the scene, not at a star */
    struct scene scene;
    bool laser;                /* on the sky, where its way up decides its tilt */
    double wander_x, wander_y; /* that tilt, in pixels */
};

/* Forms the spots. `flux` is the photons through a fully lit lenslet. */
void sensor_expose(struct sensor *sensor, const float *path_nm, double flux);

/* Fills these rows of the frame at `pixels`, with photon noise, read noise and bias. */
void sensor_read_out(struct sensor *sensor, int first_row, int end_row, uint16_t *pixels);
