/* r0, the wind and the Strehl, from the wavefront at a grid of points in a closed loop.
 * docs/how-to/seeing.md has the method. */
#pragma once

#include "ao/estimate/wind.h"
#include "base/core/error.h"

#define SEEING_ACROSS 20 /* points over the diameter, however large the mirror */
#define SEEING_FRAMES 4000
#define SEEING_LEAST_FRAMES 900
#define SEEING_LEAST_MODES 14

struct seeing_spec {
    int points;
    const struct place *places; /* in metres, at the middles of the grid's cells */
    double diameter_m, pitch_m;
    int modes;       /* that the loop measures */
    double aliasing; /* the sensor's, over the fitting error of that pitch */
    double outer_scale_m, wavelength_m;
};

struct seeing_figures {
    double r0_m;       /* at 500 nm; infinite in still air */
    struct place wind; /* in metres for each frame, or unknown */
    double residual_m, strehl;
};

struct seeing;

struct seeing *seeing_create(const struct seeing_spec *spec, struct error *error);
void seeing_destroy(struct seeing *seeing); /* takes NULL */

/* One frame's optical paths at the points, without piston: what the sensor measured, and what the
 * mirrors added to that. Unless it `follows` the last, frames were lost between them. */
void seeing_add(struct seeing *seeing, const float *measured_m, const float *mirrors_m,
                bool follows);

void seeing_forget(struct seeing *seeing);      /* all frames */
int seeing_frames(const struct seeing *seeing); /* that count; the latest SEEING_FRAMES at most */

/* Needs SEEING_LEAST_FRAMES. */
struct seeing_figures seeing_estimate(const struct seeing *seeing);

double seeing_arcsec(double r0_m);
