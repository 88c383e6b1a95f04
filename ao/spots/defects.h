/* Takes a detector's defects out of an image. False means want of memory. */
#pragma once

#include "ao/spots/image.h"

/* A copy in which what is not finite takes its neighbours' value. */
bool defects_fill_holes(struct image *filled, const struct image *image);

/* Replaces only pixels, alone or in pairs, that are too sharp to have come through a lens. */
bool defects_despike(struct image *despiked, const struct image *image);

/* Of 3 x 3 pixels. It also takes out the tracks of cosmic rays, but flattens small spots. */
bool defects_median(struct image *median, const struct image *image);

/* In place: bad columns and rows, and steps between amplifiers. */
void defects_level_lines(struct image *image);

/* In place: an offset for each column and row, such as odd-even columns, if the image has them. */
void defects_remove_banding(struct image *image);
