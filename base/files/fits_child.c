/* cfitsio trusts the headers and tiles of a compressed image, and a damaged one can crash it, even
 * as it steps past. So whatever follows the primary HDU is read by a fresh copy of this program. */
#include "base/core/common.h"
#include "base/files/child_report.h"
#include "base/files/fits_hdu.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool tell_array(struct fits_image *image, struct error *error)
{
    static float values[FITS_IMAGE_CHUNK];
    child_tell_shape(&(struct child_report){.array = image->array,
                                            .value_bytes = image->value_bytes,
                                            .bytes_left = image->bytes_left,
                                            .by_columns = image->table.count > 1});
    size_t count = array_count(&image->array);
    for (size_t done = 0; done < count; done += FITS_IMAGE_CHUNK) {
        size_t part = LESSER(FITS_IMAGE_CHUNK, count - done);
        if (!fits_image_read(image, done, part, values, error))
            return false;
        child_tell_values(values, NUMBER_FLOAT, part);
    }
    return fits_hdu_verify(image, error);
}

/* Before main(), so that every program that reads arrays can be its own child. */
__attribute__((constructor)) static void serve_if_child(int count, char **arguments)
{
    if (count != CHILD_ARGUMENTS || strcmp(arguments[CHILD_PROGRAM], ARRAY_READER) != 0)
        return;
    child_start();
    struct fits_image image;
    struct error error = {0};
    bool done = fits_image_open(&image, STDIN_FILENO, &error) &&
                fits_image_find(&image, arguments[CHILD_MEMBER],
                                strtoull(arguments[CHILD_BYTES], NULL, 10), &error) &&
                tell_array(&image, &error);
    child_finish(done ? image.array.format : PIXEL_F32, &error);
}

bool fits_child_read(struct array *array, const struct array_source *source, struct error *error)
{
    return array_child_read(array, "/proc/self/exe", source, error);
}
