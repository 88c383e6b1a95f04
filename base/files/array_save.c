/* Writes an array in the format that its file's name asks for. */
#include "base/files/array_file.h"
#include "base/files/atomic_file.h"

#include <endian.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define NPY_START 10   /* bytes of magic, version and length */
#define NPY_HEADER 182 /* so that the values are aligned to 64 bytes */

enum array_file_kind array_file_kind(const char *path)
{
    static const struct {
        const char *ending;
        enum array_file_kind kind;
    } kinds[] = {{".fits", ARRAY_FILE_FITS}, {".fit", ARRAY_FILE_FITS}, {".fts", ARRAY_FILE_FITS},
                 {".npy", ARRAY_FILE_NPY},   {".csv", ARRAY_FILE_CSV},  {".txt", ARRAY_FILE_TEXT},
                 {".dat", ARRAY_FILE_TEXT},  {NULL, ARRAY_FILE_OTHER}};
    const char *ending = strrchr(path, '.');
    size_t i = 0;
    while (kinds[i].ending && !(ending && strcasecmp(ending, kinds[i].ending) == 0))
        i++;
    return kinds[i].kind;
}

static void print_npy(const struct array *array, FILE *stream)
{
    char header[NPY_HEADER];
    snprintf(header, sizeof header, "{'descr': '<f4', 'fortran_order': False, 'shape': %s, }",
             array_shape_text(array->rank, array->shape).text);
    fwrite((unsigned char[]){0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, NPY_HEADER, 0}, NPY_START, 1,
           stream);
    fprintf(stream, "%-*s\n", NPY_HEADER - 1, header);
    for (size_t i = 0, count = array_count(array); i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &array->values[i], sizeof bits);
        bits = htole32(bits);
        fwrite_unlocked(&bits, sizeof bits, 1, stream);
    }
}

/* Nine digits restore any float. The comment keeps numbers that count from passing for
 * labels, as the space after a comma keeps it from passing for a decimal one. */
static void print_text(const struct array *array, const char *separator, const char *comment,
                       FILE *stream)
{
    size_t columns = array->rank == 2 ? array->shape[1] : 1;
    if (comment)
        fputs(comment, stream);
    else
        fprintf(stream, "# shape %s\n", array_shape_text(array->rank, array->shape).text);
    for (size_t i = 0, count = array_count(array); i < count; i++)
        fprintf(stream, "%5.9g%s", array->values[i], (i + 1) % columns ? separator : "\n");
}

static bool write_stream(const struct array *array, const char *comment,
                         const struct atomic_file *output, enum array_file_kind kind)
{
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", output->fd);
    FILE *stream = fopen(self, "wbe");
    if (!stream)
        return false;
    if (kind == ARRAY_FILE_NPY)
        print_npy(array, stream);
    else
        print_text(array, kind == ARRAY_FILE_CSV ? ", " : " ", comment, stream);
    bool written = !ferror(stream);
    return fclose(stream) == 0 && written;
}

bool array_save(const struct array *array, const char *path, const char *comment,
                struct error *error)
{
    enum array_file_kind kind = array_file_kind(path);
    if (kind == ARRAY_FILE_FITS)
        return array_write(array, path, NULL, 0, error);
    if (kind != ARRAY_FILE_NPY && array->rank > 2)
        return error_input(error, "%s: text cannot hold the shape %s; name a .fits or .npy file",
                           path, array_shape_text(array->rank, array->shape).text);
    struct atomic_file output;
    if (!atomic_file_open(&output, path, error))
        return false;
    if (write_stream(array, comment, &output, kind))
        return atomic_file_commit(&output, error);
    error_format(error, ERROR_RUNTIME, "%s: cannot be written: %m", path);
    atomic_file_discard(&output);
    return false;
}
