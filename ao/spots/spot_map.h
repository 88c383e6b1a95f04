/* What a frame shows of a wavefront sensor, and the boxes that follow. docs/how-to/spots.md has the
 * method. */
#pragma once

#include "ao/spots/lattice.h"
#include "base/core/array.h"
#include "base/core/error.h"
#include "base/layout/box.h"
#include "base/layout/sensor.h"

struct spot {
    point at;     /* where it was seen */
    point site;   /* where its lenslet is taken to be */
    int i, j;     /* on the lattice */
    double light; /* as a part of a well-lit lenslet's */
    bool boxed;
};

struct spot_map {
    bool pyramid;
    struct box *boxes;
    int box_count;

    struct spot *spots; /* row by row */
    int spot_count;
    int dim_count, cut_count; /* spots without a box: too little light, or at the chip's edge */
    struct basis basis;
    double scatter_px; /* of the spots about the lattice, rms */
    bool distorted;    /* the sites follow the spots rather than the basis */
    double signal_to_noise;

    point pupils[PYRAMID_PUPILS]; /* top left, top right, bottom left, bottom right */
    double diameter_px;
    double misregistration_px; /* the most that whole pixels leave between two pupils */
};

struct spot_map_options {
    bool pyramid;
    double light_fraction; /* a part of a well-lit lenslet's, or pupil pixel's */
    bool single;           /* one spot, a tip-tilt sensor's, will do where there is no lattice */
    bool turbulent;        /* the frame is a star's, and the air has not averaged out of it */
};

#define SPOT_MAP_LIGHT_FRACTION 0.4

/* The frame may hold values that are not finite. One without spots or pupils is a failure while
 * running. spot_map_free() follows either way. */
bool spot_map_frame(struct spot_map *map, const struct image *frame,
                    struct spot_map_options options, struct error *error);
void spot_map_free(struct spot_map *map);

/* The parts of spot_map_frame(), for a frame that is finite. spots_find() removes its banding. */
bool spots_find(struct spot_map *map, struct image *frame, struct error *error);
bool spots_place_boxes(struct spot_map *map, const struct image *frame,
                       struct spot_map_options options, struct error *error);
bool spots_find_single(struct spot_map *map, const struct image *frame,
                       struct error *error); /* keeps the error if there is none */
bool pupils_find(struct spot_map *map, const struct image *frame, double light_fraction,
                 struct error *error);
