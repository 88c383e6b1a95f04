/* Shares the boxes out into the readers' tiles. */
#pragma once

#include "kernels/backend.h"
#include "kernels/cuda/persistent.h"

struct tiling {
    struct tile *tiles; /* the last of a frame first */
    struct unit *units;
    struct tile_box *boxes; /* in streamed order */
    int tile_count, unit_count;
    int largest_unstaged; /* box, in pixels */
    size_t shared_bytes;  /* that the largest tile needs */
};

struct readers {
    int count;
    size_t shared_bytes; /* of each, at most */
    bool set_the_pace;   /* of a whole frame, rather than the multipliers */
};

bool tiling_make(struct tiling *tiling, const struct engine *engine, struct readers readers,
                 struct error *error);
void tiling_free(struct tiling *tiling);
