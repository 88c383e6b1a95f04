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

/* The optical path at each node, once the wind has carried the layer this far. */
void atmosphere_sample(struct atmosphere *atmosphere, double blown_x_m, double blown_y_m,
                       float *path_nm);
