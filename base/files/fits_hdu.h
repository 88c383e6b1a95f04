/* Which HDU of a FITS file is its array, and whether that is as it was written. */
#pragma once

#include "base/files/fits_image.h"

/* Whether the current HDU is an image with values. */
bool fits_hdu_holds_image(fitsfile *file);

/* Whether an extension follows the current HDU. Anything else there is padding. */
bool fits_hdu_has_next(const struct fits_image *image);

/* Moves from the primary HDU to the one that `member` names, by its EXTNAME or its place from 0.
 * Given "", it moves to the only array, or to the first of a recording. A table is taken only
 * where no image is, and its columns are named as "x,y" or "HDU:x,y". */
bool fits_hdu_choose(struct fits_image *image, const char *member, struct error *error);

/* Holds the current HDU against its DATASUM and CHECKSUM, if it has them. */
bool fits_hdu_verify(const struct fits_image *image, struct error *error);
