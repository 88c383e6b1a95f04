/* An extended source like the Sun's granulation: an even field, mottled by a few plane waves. */
#pragma once

#include <complex.h>
#include <stdint.h>

#define SCENE_WAVES 12
#define SCENE_MOST_PIXELS 32 /* along a box's side */

struct scene_wave {
    float x_per_px, y_per_px, phase; /* radians */
    float complex along[SCENE_MOST_PIXELS], down[SCENE_MOST_PIXELS];
};

struct scene {
    int side;       /* of a box */
    float contrast; /* the rms over the mean */
    struct scene_wave waves[SCENE_WAVES];
};

void scene_draw(struct scene *scene, int side, uint64_t seed);

/* Fills a box, in a frame `width` wide, with the scene moved by (x, y) pixels. A field stop keeps
 * it out of the neighbours. The box gets about `photons` in all. */
void scene_show(const struct scene *scene, double x, double y, float photons, float *box,
                int width);
