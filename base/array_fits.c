#include "base/array_formats.h"
#include "base/common.h"
#include "base/fits.h"

#include <math.h>
#include <stdlib.h>

#define CHUNK ((size_t)1 << 18)

static bool refuse(int status, struct error *error)
{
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

static bool allocate(struct array *array, fitsfile *file, const struct array_source *source,
                     struct error *error)
{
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
    if (compressed && (size_t)end > source->bytes)
        return refuse(END_OF_FILE, error);
    array->rank = rank;
    array->format = format_of(scaled_type);
    for (int axis = 0; axis < rank; axis++)
        array->shape[axis] = axes[rank - 1 - axis];
    return array_allocate(array, source, compressed ? 0 : abs(bitpix) / 8,
                          source->bytes - LESSER((size_t)start, source->bytes), error);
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
static bool read_values(struct array *array, fitsfile *file, struct error *error)
{
    size_t count = array_count(array);
    double *chunk = malloc(CHUNK * sizeof *chunk);
    if (!chunk)
        return error_no_memory(error);
    double blank = stored_as_integers(file) ? NAN : 0;
    int status = 0;
    for (size_t done = 0; done < count; done += CHUNK) {
        size_t part = LESSER(CHUNK, count - done);
        int any_blank = 0;
        if (fits_read_img(file, TDOUBLE, done + 1, part, &blank, chunk, &any_blank, &status))
            break;
        for (size_t i = 0; i < part; i++)
            array->values[done + i] = chunk[i];
        if (any_blank)
            array->format = PIXEL_F32;
    }
    free(chunk);
    return !status || refuse(status, error);
}

bool array_read_fits(struct array *array, const struct array_source *source, struct error *error)
{
    int status = 0;
    fitsfile *file = fits_from_descriptor(fileno(source->file), READONLY, &status);
    if (status)
        return refuse(status, error);
    bool done = find_image(file, error) && allocate(array, file, source, error) &&
                read_values(array, file, error);
    fits_close_file(file, &status);
    return done;
}

static void write_card(struct fits_output *output, const struct array_card *card)
{
    const char *comment = card->comment ? card->comment : "";
    if (card->text)
        fits_output_text(output, card->name, card->text, comment);
    else if (!isfinite(card->number))
        fits_write_key_null(output->file, card->name, comment, &output->status);
    else if (card->number == trunc(card->number) && fabs(card->number) < 1e15)
        fits_write_key_lng(output->file, card->name, card->number, comment, &output->status);
    else
        fits_write_key_dbl(output->file, card->name, card->number, -15, comment, &output->status);
}

bool array_write(const struct array *array, const char *path, const struct array_card *cards,
                 size_t card_count, struct error *error)
{
    struct fits_output output;
    if (!fits_output_open(&output, path, error))
        return false;
    for (size_t i = 0; i < card_count; i++)
        write_card(&output, &cards[i]);
    LONGLONG axes[ARRAY_MAX_RANK];
    for (int axis = 0; axis < array->rank; axis++)
        axes[axis] = array->shape[array->rank - 1 - axis];
    fits_resize_imgll(output.file, FLOAT_IMG, array->rank, axes, &output.status);
    fits_write_img(output.file, TFLOAT, 1, array_count(array), array->values, &output.status);
    return fits_output_commit(&output, error);
}
