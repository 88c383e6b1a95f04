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

/* Whether it has the shape of atmosphere.layers. */
static inline bool turbulence_is_table(const struct array *layers)
{
    size_t columns = layers->rank ? layers->shape[layers->rank - 1] : 0;
    return columns == 2 || columns == 4;
}

/* Takes the layers from atmosphere.layers, or makes a usual profile if that has no values. */
void turbulence_read_layers(struct turbulence *turbulence, const struct array *layers,
                            double frame_rate_hz);

/* Makes a row as atmosphere.layers has them, and returns its length. */
size_t turbulence_write_layer(double row[4], const struct turbulence_layer *layer,
                              double frame_rate_hz);

/* Makes one of neighbours at the same height, with the wind of the strongest. */
void turbulence_merge(struct turbulence *turbulence);

/* Roughly the part of the turbulence that differs: in its strength, its height or its wind. */
double turbulence_difference(const struct turbulence *a, const struct turbulence *b);

/* Drops the layers without turbulence, and makes the others' fractions add up to 1. */
void turbulence_normalise(struct turbulence *turbulence);

/* A wind is never known exactly, nor frozen for ever. */
void turbulence_set_wind(struct turbulence_layer *layer, struct place wind, double spread);

/* Gives the layers without a wind this rms speed, in any direction. */
void turbulence_set_speed(struct turbulence *turbulence, double speed);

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
