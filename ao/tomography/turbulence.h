/* Von Karman turbulence in layers under frozen flow. Time is counted in frames. */
#pragma once

#include "ao/modes/actuator_positions.h"

#define TURBULENCE_MOST_LAYERS 128
#define TURBULENCE_WAVELENGTH_M 500e-9 /* of r0 */

struct turbulence_layer {
    double height_m, fraction;
    struct place wind; /* in metres a frame; 0 unless it `has_wind` */
    double spread;     /* the rms of what is not known of the wind, along each axis */
    bool has_wind;
};

struct turbulence {
    double r0_m, outer_scale_m;
    int count;
    struct turbulence_layer layers[TURBULENCE_MOST_LAYERS];
};

/* Takes the layers from atmosphere.layers, or makes a usual profile if that has no values. */
void turbulence_read_layers(struct turbulence *turbulence, const struct array *layers,
                            double frame_rate_hz);

/* Drops the layers without turbulence, and makes the others' fractions add up to 1. */
void turbulence_normalise(struct turbulence *turbulence);

/* A wind is never known exactly, nor frozen for ever. */
void turbulence_set_wind(struct turbulence_layer *layer, struct place wind, double spread);

/* Gives the layers without a wind this rms speed, in any direction. */
void turbulence_set_speed(struct turbulence *turbulence, double speed);

bool turbulence_has_winds(const struct turbulence *turbulence); /* in every layer */

/* The spectrum of the optical path for r0 = 1 m, at the square of a frequency in cycles a metre. */
double turbulence_spectrum(double outer_scale_m, double frequency_squared);

/* What multiplies that. */
static inline double turbulence_strength(const struct turbulence *turbulence)
{
    return pow(turbulence->r0_m, -5.0 / 3);
}

/* The part of a layer that a beam from a star at this height covers, across; 0 is a natural one. */
static inline double turbulence_cone(double layer_height_m, double star_height_m)
{
    return star_height_m ? fmax(1 - layer_height_m / star_height_m, 0) : 1;
}
