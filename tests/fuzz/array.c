/* The array readers. A file is refused with its name and a cause, or gives an array within the
 * limit, which is the same once the file is gzipped and is refused by a limit of one value less. */
#include "base/files/array_file.h"
#include "tests/fuzz/fuzz.h"

#include <stdbool.h>
#include <zlib.h>

#define MAX_COUNT 4096

static void expect_sound(const struct array *array)
{
    size_t count = array_count(array);
    expect(array->rank >= 1 && array->rank <= ARRAY_MAX_RANK && count >= 1 && count <= MAX_COUNT);
    expect(array->format >= PIXEL_U8 && array->format <= PIXEL_I16);
    if (array->format == PIXEL_F32)
        return;
    /* A file camera narrows the values to the format, which must lose nothing. */
    float pixels[MAX_COUNT], widened[MAX_COUNT];
    pixels_from_float(pixels, array->format, array->values, count);
    pixels_to_float(widened, pixels, array->format, count);
    for (size_t i = 0; i < count; i++)
        expect(widened[i] == array->values[i]);
}

static void expect_same_gzipped(const struct array *array, const uint8_t *data, size_t size)
{
    remove("packed");
    gzFile file = gzopen("packed", "wb1");
    expect(file && gzwrite(file, data, size) == (int)size && gzclose(file) == Z_OK);
    struct array again;
    struct error error;
    expect(array_read(&again, "packed", MAX_COUNT, &error));
    expect(again.rank == array->rank && again.format == array->format);
    expect(memcmp(again.shape, array->shape, sizeof again.shape) == 0);
    expect(memcmp((void *)again.values, (void *)array->values,
                  array_count(array) * sizeof(float)) == 0);
    array_free(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_write("input", data, size);
    struct array array, none;
    struct error error = {0};
    if (!array_read(&array, "input", MAX_COUNT, &error)) {
        fuzz_expect_refusal(&error, "input");
        expect(!array.values);
        if (array_read(&array, "input[A]", MAX_COUNT, &error))
            expect_sound(&array);
        array_free(&array);
        if (array_read(&array, "input[B,A]", MAX_COUNT, &error))
            expect_sound(&array);
        array_free(&array);
        return 0;
    }
    expect_sound(&array);
    if (data[0] != 0x1f)
        expect_same_gzipped(&array, data, size);
    expect(!array_read(&none, "input", array_count(&array) - 1, &error));
    fuzz_expect_refusal(&error, "input");
    array_free(&array);
    return 0;
}
