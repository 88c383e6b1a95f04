/* Shares the boxes out into the readers' tiles. */
#pragma once

#include "kernels/backend.h"
#include "kernels/cuda/persistent.h"

struct tiling {
    struct tile *tiles; /* the last of a frame first */
    struct unit *units;
    struct tile_box *boxes; /* in streamed order */
    int *corners;           /* theirs, as places in the frame */
    int tile_count, unit_count;
    int largest_unstaged; /* box, in pixels */
    size_t shared_bytes;  /* that the largest tile needs */
};

bool tiling_make(struct tiling *tiling, const struct engine *engine, size_t shared_limit,
                 struct error *error);
void tiling_free(struct tiling *tiling);
