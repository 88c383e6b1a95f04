#include "base/core/common.h"
#include "base/files/array_file.h"
#include "base/files/fits_hdu.h"
#include "base/files/recording.h"

#include <math.h>

/* A later recording's first image may be anything. */
static bool note_recording(const struct fits_image *image, struct array_source *source,
                           struct error *error)
{
    source->is_recording = image->is_recording;
    if (!source->is_recording)
        return true;
    int status = 0;
    fits_read_key_lng(image->file, "PIXLOST", &source->pixels_lost, NULL, &status);
    return recording_check_format(recording_format(image->file), error);
}

static bool read_primary(struct array *array, struct fits_image *image,
                         const struct array_source *source, struct error *error)
{
    if (!fits_image_find(image, source->member, source->bytes, error))
        return false;
    *array = image->array;
    if (!array_allocate(array, source, image->value_bytes, image->bytes_left, error))
        return false;
    for (size_t done = 0, count = array_count(array); done < count; done += FITS_IMAGE_CHUNK)
        if (!fits_image_read(image, done, LESSER(FITS_IMAGE_CHUNK, count - done),
                             array->values + done, error))
            return false;
    array->format = image->array.format;
    return fits_hdu_verify(image, error);
}

static bool read_fits(struct array *array, struct array_source *source, struct error *error)
{
    /* Some cameras' programs do not fill the last block, which cfitsio insists on reading. */
    if (!array_source_pad(source, FITS_BLOCK, error))
        return false;
    struct fits_image image;
    bool done = fits_image_open(&image, fileno(source->file), error) &&
                note_recording(&image, source, error) &&
                (fits_image_is_primary(&image) ? read_primary(array, &image, source, error)
                                               : fits_child_read(array, source, error));
    fits_image_close(&image);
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

static bool write_fits(const struct array *array, const char *path, const char *comment,
                       struct error *error)
{
    (void)comment;
    return array_write(array, path, NULL, 0, error);
}

const struct array_format array_fits = {.name = "FITS",
                                        .magics = {"SIMPLE ", "SIMPLE="},
                                        .endings = {".fits", ".fit", ".fts"},
                                        .has_members = true,
                                        .read = read_fits,
                                        .write = write_fits};
