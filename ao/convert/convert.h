/* Arrays from other programs' conventions into aortc's. docs/how-to/convert.md describes them. */
#pragma once

#include "ao/convert/map.h"

/* What an axis of the result runs over. */
enum quantity { NOTHING, SLOPES, ACTUATORS, MODES, QUANTITIES };
extern const char *const quantity_names[QUANTITIES];

enum slope_layout { BLOCKS, INTERLEAVED, SIDE_BY_SIDE, STACKED, FRAMES, SLOPE_LAYOUTS };
extern const char *const slope_layout_names[SLOPE_LAYOUTS];

struct conversion {
    enum quantity rows, columns; /* of the result; a vector has no columns */
    enum quantity first;         /* in the input; NOTHING to go by the shapes, which sets it */
    enum slope_layout layout;
    bool swap_xy;
    bool keep_numbering; /* of the subapertures, rather than put them row by row */
    struct map subapertures, actuators;
    struct array boxes; /* for FRAMES: (N, 4), of single pixels */
    bool any_value;     /* NaN and infinities are kept */

    size_t dropped; /* values other than 0 that the maps left out */
};

/* The caller frees the result either way. */
bool convert_array(struct conversion *conversion, const struct array *input, struct array *result,
                   struct error *error);

struct box_grid {
    double pitch, x, y; /* the first pixel of the map's first cell */
};

bool convert_to_boxes(const struct conversion *conversion, struct box_grid grid,
                      struct array *result, struct error *error);
