#include "base/files/fits_image.h"

#include "base/core/common.h"
#include "base/files/fits_hdu.h"
#include "base/files/recording.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool fits_image_refuse(int status, struct error *error)
{
    if (status == MEMORY_ALLOCATION || status == ARRAY_TOO_BIG || status == FILE_NOT_OPENED)
        return error_input(error, "damaged FITS, or there is no memory or descriptor left for it");
    char cause[FLEN_STATUS];
    fits_get_errstatus(status, cause);
    return error_input(error, "truncated or damaged FITS (%s); copy or save it again", cause);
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
    *image = (struct fits_image){.fd = fd};
    int status = 0;
    image->file = fits_from_descriptor(fd, READONLY, &status);
    if (status)
        return fits_image_refuse(status, error);
    image->is_recording = recording_format(image->file) != 0;
    return true;
}

void fits_image_close(struct fits_image *image)
{
    if (image->file)
        fits_close_file(image->file, &(int){0});
    free(image->chunk);
}

bool fits_image_is_primary(const struct fits_image *image)
{
    return fits_hdu_holds_image(image->file) && !fits_hdu_has_next(image);
}

static bool check_table(const struct fits_image *image, size_t file_bytes, struct error *error)
{
    int status = 0;
    LONGLONG start = 0, row_bytes = 0, rows = 0;
    fits_get_hduaddrll(image->file, NULL, &start, NULL, &status);
    fits_read_key_lnglng(image->file, "NAXIS1", &row_bytes, NULL, &status);
    fits_get_num_rowsll(image->file, &rows, &status);
    return (!status && start + (double)row_bytes * rows <= file_bytes) ||
           fits_image_refuse(END_OF_FILE, error);
}

/* cfitsio fills as much memory as a tile claims to have, and only then finds the file's end. */
static bool tiles_fit(fitsfile *file, size_t file_bytes)
{
    int status = 0, columns = 0, type;
    LONGLONG rows = 0, length = 0;
    fits_get_num_cols(file, &columns, &status);
    fits_get_num_rowsll(file, &rows, &status);
    if ((size_t)rows > file_bytes)
        return false;
    for (int column = 1; column <= columns; column++) {
        bool varies = !fits_get_coltypell(file, column, &type, NULL, NULL, &status) && type < 0;
        for (LONGLONG row = 1; varies && row <= rows; row++)
            if (fits_read_descriptll(file, column, row, &length, NULL, &status) ||
                (size_t)length > file_bytes)
                return false;
    }
    return !status;
}

bool fits_image_find(struct fits_image *image, const char *member, size_t file_bytes,
                     struct error *error)
{
    fitsfile *file = image->file;
    if (!fits_hdu_choose(image, member, error))
        return false;
    if (image->table.count > 0)
        return check_table(image, file_bytes, error);
    int status = 0, bitpix, scaled_type, rank;
    LONGLONG axes[ARRAY_MAX_RANK], start, end;
    fits_get_img_paramll(file, ARRAY_MAX_RANK, &bitpix, &rank, axes, &status);
    fits_get_img_equivtype(file, &scaled_type, &status);
    fits_get_hduaddrll(file, NULL, &start, &end, &status);
    bool compressed = fits_is_compressed_image(file, &status);
    if (status)
        return fits_image_refuse(status, error);
    if (rank > ARRAY_MAX_RANK)
        return error_input(error, "it has %d axes, and the limit is %d", rank, ARRAY_MAX_RANK);
    if (compressed && ((size_t)end > file_bytes || !tiles_fit(file, file_bytes)))
        return fits_image_refuse(END_OF_FILE, error);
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
    int status = 0, any_blank = 0;
    if (image->table.count > 0)
        status =
            fits_table_read(&image->table, image->file, first, count, image->chunk, &any_blank);
    else
        fits_read_img(image->file, TDOUBLE, first + 1, count,
                      &(double){stored_as_integers(image->file) ? NAN : 0}, image->chunk,
                      &any_blank, &status);
    if (status)
        return fits_image_refuse(status, error);
    for (size_t i = 0; i < count; i++)
        values[i] = image->chunk[i];
    if (any_blank)
        image->array.format = PIXEL_F32;
    return true;
}
