/* The array of a FITS file, through cfitsio. */
#pragma once

#include "base/files/array_formats.h"
#include "base/files/fits_table.h"

#define FITS_IMAGE_CHUNK ((size_t)1 << 18) /* values */

struct fits_image {
    struct array array;             /* without values; a blank one changes the format */
    size_t value_bytes, bytes_left; /* as array_allocate() takes them */
    bool is_recording;
    struct fits_table table;
    int fd;
    fitsfile *file;
    double *chunk;
};

/* Errors leave the path to the caller. fits_image_close() follows, after a failure too. */
bool fits_image_open(struct fits_image *image, int fd, struct error *error);
void fits_image_close(struct fits_image *image);

/* Whether the primary HDU is an image, and all there is. If not, only base/files/fits_child.c may
 * go on.
 */
bool fits_image_is_primary(const struct fits_image *image);

/* Moves to the image or table that fits_hdu_choose() takes, and describes it. */
bool fits_image_find(struct fits_image *image, const char *member, size_t file_bytes,
                     struct error *error);

/* At most FITS_IMAGE_CHUNK values. */
bool fits_image_read(struct fits_image *image, size_t first, size_t count, float *values,
                     struct error *error);

/* Yields false, with the error for a status of cfitsio's. */
bool fits_image_refuse(int status, struct error *error);

/* Reads the array in a process of its own. */
bool fits_child_read(struct array *array, const struct array_source *source, struct error *error);
