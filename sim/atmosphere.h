/* One layer of von Karman turbulence, frozen, and blown across a square grid. */
#pragma once

#include <stdint.h>

struct atmosphere_spec {
    int nodes; /* along a side of the grid */
    double spacing_m;
    double r0_m; /* at 500 nm */
    double outer_scale_m;
    uint64_t seed;
};

struct atmosphere;

/* NULL if out of memory. */
struct atmosphere *atmosphere_create(const struct atmosphere_spec *spec);
void atmosphere_destroy(struct atmosphere *atmosphere); /* takes NULL */

/* Where the grid lies on the layer. A wind moves it the other way. */
struct footprint {
    double x_m, y_m; /* of its first node */
    double scale;    /* of its spacing: from 0 to 1, and less than 1 in a laser's cone */
};

/* Adds the optical path at each node, times `strength`. */
void atmosphere_add(struct atmosphere *atmosphere, struct footprint footprint, float strength,
                    float *path_nm);
