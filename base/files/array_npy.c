/* numpy's .npy */
#include "base/core/common.h"
#include "base/files/array_fill.h"
#include "base/files/array_formats.h"
#include "base/files/npy_header.h"

#include <endian.h>
#include <string.h>

#define NPY_START 10   /* bytes of magic, version and length */
#define NPY_HEADER 182 /* so that the values are aligned to 64 bytes */
#define CHUNK 4096     /* values */

struct npy_values {
    FILE *file;
    struct number_type type;
};

static bool read_values(void *context, float *values, size_t count, struct error *error)
{
    const struct npy_values *from = context;
    uint64_t chunk[CHUNK];
    for (size_t done = 0; done < count; done += CHUNK) {
        size_t part = LESSER(CHUNK, count - done);
        if (fread(chunk, from->type.bytes, part, from->file) != part)
            return error_input(error, "truncated while it was being read; try again");
        numbers_to_float(values + done, chunk, from->type, part);
    }
    return true;
}

static bool read_npy(struct array *array, struct array_source *source, struct error *error)
{
    struct npy_header header;
    if (!npy_header_read(&header, source->file, error))
        return false;
    *array = header.array;
    size_t bytes_left = source->bytes - ftello(source->file);
    if (!array_allocate(array, source, header.type.bytes, bytes_left, error))
        return false;
    /* numpy.save() called twice on one open file leaves a second array after the first. */
    if (bytes_left > array_count(array) * header.type.bytes)
        return error_input(error, "more data follow its array of shape %s; save one array a file",
                           array_shape_text(array->rank, array->shape).text);
    struct npy_values from = {source->file, header.type};
    return array_fill(array, header.by_columns, read_values, &from, error);
}

static void print_npy(const struct array *array, const char *comment, FILE *stream)
{
    (void)comment;
    char header[NPY_HEADER];
    snprintf(header, sizeof header, "{'descr': '<f4', 'fortran_order': False, 'shape': %s, }",
             array_shape_text(array->rank, array->shape).text);
    fwrite((unsigned char[]){0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, NPY_HEADER, 0}, NPY_START, 1,
           stream);
    fprintf(stream, "%-*s\n", NPY_HEADER - 1, header);
    uint32_t chunk[CHUNK];
    for (size_t done = 0, count = array_count(array); done < count; done += CHUNK) {
        size_t part = LESSER(CHUNK, count - done);
        memcpy(chunk, array->values + done, part * sizeof *chunk);
        for (size_t i = 0; i < part; i++)
            chunk[i] = htole32(chunk[i]);
        fwrite(chunk, sizeof *chunk, part, stream);
    }
}

static bool write_npy(const struct array *array, const char *path, const char *comment,
                      struct error *error)
{
    return array_print(array, path, comment, print_npy, error);
}

const struct array_format array_npy = {.name = ".npy",
                                       .magics = {"\x93NUMPY"},
                                       .endings = {".npy"},
                                       .read = read_npy,
                                       .write = write_npy};
