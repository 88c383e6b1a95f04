#include "base/fits_image.h"

#include "base/common.h"

#include <math.h>
#include <stdlib.h>

static bool refuse(int status, struct error *error)
{
    if (status == MEMORY_ALLOCATION || status == ARRAY_TOO_BIG || status == FILE_NOT_OPENED)
        return error_input(error, "damaged FITS, or there is no memory or descriptor left for it");
    char cause[FLEN_STATUS];
    fits_get_errstatus(status, cause);
    return error_input(error, "truncated or damaged FITS (%s); copy or save it again", cause);
}

static bool holds_image(fitsfile *file, int *status)
{
    int type = ANY_HDU, bitpix, rank = 0;
    LONGLONG axes[ARRAY_MAX_RANK];
    if (fits_get_hdu_type(file, &type, status) || type != IMAGE_HDU ||
        fits_get_img_paramll(file, ARRAY_MAX_RANK, &bitpix, &rank, axes, status))
        return false;
    for (int axis = 0; axis < LESSER(rank, ARRAY_MAX_RANK); axis++)
        if (axes[axis] == 0)
            return false;
    return rank > 0;
}

static bool find_image(fitsfile *file, struct error *error)
{
    int status = 0;
    while (!holds_image(file, &status) && !status)
        fits_movrel_hdu(file, 1, NULL, &status);
    if (status == END_OF_FILE)
        return error_input(error, "no HDU holds an image; save the array as one, not as a table");
    return !status || refuse(status, error);
}

static enum pixel_format format_of(int type)
{
    return type == BYTE_IMG                         ? PIXEL_U8
           : type == USHORT_IMG                     ? PIXEL_U16
           : type == SHORT_IMG || type == SBYTE_IMG ? PIXEL_I16
                                                    : PIXEL_F32;
}

bool fits_image_open(struct fits_image *image, int fd, struct error *error)
{
    *image = (struct fits_image){0};
    int status = 0;
    image->file = fits_from_descriptor(fd, READONLY, &status);
    return !status || refuse(status, error);
}

void fits_image_close(struct fits_image *image)
{
    if (image->file)
        fits_close_file(image->file, &(int){0});
    free(image->chunk);
}

bool fits_image_is_primary(const struct fits_image *image)
{
    return holds_image(image->file, &(int){0});
}

bool fits_image_find(struct fits_image *image, size_t file_bytes, struct error *error)
{
    fitsfile *file = image->file;
    if (!find_image(file, error))
        return false;
    int status = 0, bitpix, scaled_type, rank;
    LONGLONG axes[ARRAY_MAX_RANK], start, end;
    fits_get_img_paramll(file, ARRAY_MAX_RANK, &bitpix, &rank, axes, &status);
    fits_get_img_equivtype(file, &scaled_type, &status);
    fits_get_hduaddrll(file, NULL, &start, &end, &status);
    bool compressed = fits_is_compressed_image(file, &status);
    if (status)
        return refuse(status, error);
    if (rank > ARRAY_MAX_RANK)
        return error_input(error, "it has %d axes, and the limit is %d", rank, ARRAY_MAX_RANK);
    if (compressed && (size_t)end > file_bytes)
        return refuse(END_OF_FILE, error);
    image->array = (struct array){.rank = rank, .format = format_of(scaled_type)};
    for (int axis = 0; axis < rank; axis++)
        image->array.shape[axis] = axes[rank - 1 - axis];
    image->value_bytes = compressed ? 0 : abs(bitpix) / 8;
    image->bytes_left = file_bytes - LESSER((size_t)start, file_bytes);
    return true;
}

/* Integers, and floats that compression has quantised, mark a missing value by a special number.
 * In true floats cfitsio must not look for one, as it would take an infinity for it. */
static bool stored_as_integers(fitsfile *file)
{
    int status = 0, bitpix = 0, column;
    fits_get_img_type(file, &bitpix, &status);
    return bitpix > 0 || (fits_is_compressed_image(file, &status) &&
                          !fits_get_colnum(file, CASEINSEN, "ZSCALE", &column, &status));
}

/* Through doubles, because cfitsio refuses to narrow an infinity. */
bool fits_image_read(struct fits_image *image, size_t first, size_t count, float *values,
                     struct error *error)
{
    size_t room = LESSER(array_count(&image->array), FITS_IMAGE_CHUNK);
    if (!image->chunk && !(image->chunk = calloc(room, sizeof *image->chunk)))
        return error_no_memory(error);
    double blank = stored_as_integers(image->file) ? NAN : 0;
    int status = 0, any_blank = 0;
    if (fits_read_img(image->file, TDOUBLE, first + 1, count, &blank, image->chunk, &any_blank,
                      &status))
        return refuse(status, error);
    for (size_t i = 0; i < count; i++)
        values[i] = image->chunk[i];
    if (any_blank)
        image->array.format = PIXEL_F32;
    return true;
}
