/* The pixel maps of known kinds of camera. docs/how-to/readout.md describes them. */
#pragma once

#include "base/core/array.h"

enum readout_order { ORDER_TOP_DOWN, ORDER_MIDDLE_OUT, ORDER_OCAM2, READOUT_ORDERS };

extern const char *const readout_order_names[READOUT_ORDERS];

#define OCAM2_SIDE 240

struct readout_map {
    struct array indices; /* the caller's to free */
    int raw_width, raw_height;
};

/* For an image of that size. */
bool readout_order_make(struct readout_map *map, enum readout_order order, int width, int height,
                        struct error *error);
