/* numpy's .npy: magic, version, the length of a Python dictionary, the dictionary, the values. */
#include "base/core/common.h"
#include "base/files/array_formats.h"

#include <ctype.h>
#include <endian.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define MAX_HEADER 10000 /* numpy's own limit */
#define NPY_START 10     /* bytes of magic, version and length */
#define NPY_HEADER 182   /* so that the values are aligned to 64 bytes */

struct layout {
    char kind; /* b, i, u or f */
    size_t bytes;
    bool big_endian, fortran;
};

static bool refuse_header(struct error *error)
{
    return error_input(error, "truncated or damaged .npy header; copy or save it again");
}

static uint64_t read_bits(const unsigned char *from, size_t bytes, bool big_endian)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < bytes; i++)
        bits = bits << 8 | from[big_endian ? i : bytes - 1 - i];
    return bits;
}

static bool read_header(FILE *file, char header[MAX_HEADER + 1], struct error *error)
{
    unsigned char start[8], size[4];
    if (fread(start, sizeof start, 1, file) != 1)
        return refuse_header(error);
    if (start[6] < 1 || start[6] > 3)
        return error_input(error, ".npy version %d is not one of 1, 2 and 3", start[6]);
    size_t size_bytes = start[6] == 1 ? 2 : 4;
    if (fread(size, size_bytes, 1, file) != 1)
        return refuse_header(error);
    size_t length = read_bits(size, size_bytes, false);
    if (length > MAX_HEADER || fread(header, length, 1, file) != 1)
        return refuse_header(error);
    header[length] = '\0';
    return true;
}

/* Where the key's value begins, or "". */
static const char *find_value(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    at = at ? strchr(at, ':') : NULL;
    return at ? at + 1 + strspn(at + 1, " ") : "";
}

static bool parse_type(struct layout *layout, const char *text, struct error *error)
{
    if (*text != '[' && (strlen(text) < 4 || !strchr("<>|=", text[1])))
        return refuse_header(error);
    layout->kind = *text == '[' ? 'V' : text[2];
    if (!strchr("biuf", layout->kind))
        return error_input(error, "it holds %s; save a plain array of real numbers",
                           layout->kind == 'O'   ? "Python objects"
                           : layout->kind == 'c' ? "complex numbers"
                           : layout->kind == 'V' ? "a structured array"
                                                 : "text or dates");
    layout->big_endian = text[1] == '>';
    size_t bytes = layout->bytes = strtoul(text + 3, NULL, 10);
    if (layout->kind == 'f' && bytes > 8)
        return error_input(error, "its long doubles differ between machines; save it as float64");
    return bytes == 2 || bytes == 4 || bytes == 8 || (bytes == 1 && layout->kind != 'f') ||
           refuse_header(error);
}

static bool parse_shape(struct array *array, const char *text, struct error *error)
{
    if (*text++ != '(')
        return refuse_header(error);
    for (char *end; isdigit((unsigned char)*text); text = end + strspn(end, "L, ")) {
        if (array->rank == ARRAY_MAX_RANK)
            return error_input(error, "it has more than the limit of %d axes", ARRAY_MAX_RANK);
        array->shape[array->rank++] = strtoull(text, &end, 10); /* Python 2 added an L */
    }
    if (array->rank == 0)
        array->shape[array->rank++] = 1;
    return *text == ')' || refuse_header(error);
}

static float decode_half(unsigned bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                 : exponent     ? ldexpf(1024 + fraction, exponent - 25)
                                : ldexpf(fraction, -24);
    return bits >> 15 ? -size : size;
}

static float decode(const struct layout *layout, const unsigned char *from)
{
    uint64_t bits = read_bits(from, layout->bytes, layout->big_endian);
    union {
        uint32_t bits;
        float value;
    } single = {bits};
    union {
        uint64_t bits;
        double value;
    } twice = {bits};
    if (layout->kind == 'f')
        return layout->bytes == 4   ? single.value
               : layout->bytes == 8 ? (float)twice.value
                                    : decode_half(bits);
    if (layout->kind == 'i') {
        uint64_t sign = (uint64_t)1 << ((8 * layout->bytes - 1) & 63);
        return (int64_t)((bits ^ sign) - sign);
    }
    return layout->kind == 'b' ? bits != 0 : bits;
}

/* Steps through an array in C order while the file's first axis runs fastest. */
struct fortran_walk {
    size_t index[ARRAY_MAX_RANK], stride[ARRAY_MAX_RANK], at;
};

static size_t walk_next(struct fortran_walk *walk, const struct array *array)
{
    size_t at = walk->at;
    for (int axis = 0; axis < array->rank; axis++) {
        walk->at += walk->stride[axis];
        if (++walk->index[axis] < array->shape[axis])
            break;
        walk->at -= walk->stride[axis] * array->shape[axis];
        walk->index[axis] = 0;
    }
    return at;
}

static bool read_values(struct array *array, const struct layout *layout, FILE *file,
                        struct error *error)
{
    struct fortran_walk walk = {0};
    size_t count = 1;
    for (int axis = array->rank - 1; axis >= 0; count *= array->shape[axis--])
        walk.stride[axis] = count;
    unsigned char chunk[32768];
    for (size_t done = 0; done < count;) {
        size_t part = LESSER(sizeof chunk / layout->bytes, count - done);
        if (fread(chunk, layout->bytes, part, file) != part)
            return error_input(error, "truncated while it was being read; try again");
        for (size_t i = 0; i < part; i++, done++)
            array->values[layout->fortran ? walk_next(&walk, array) : done] =
                decode(layout, chunk + i * layout->bytes);
    }
    return true;
}

static enum pixel_format format_of(const struct layout *layout)
{
    if (layout->kind == 'f' || layout->bytes > 2)
        return PIXEL_F32;
    return layout->kind == 'i' ? PIXEL_I16 : layout->bytes == 2 ? PIXEL_U16 : PIXEL_U8;
}

static bool read_npy(struct array *array, struct array_source *source, struct error *error)
{
    char header[MAX_HEADER + 1];
    struct layout layout = {0};
    if (!read_header(source->file, header, error) ||
        !parse_type(&layout, find_value(header, "descr"), error) ||
        !parse_shape(array, find_value(header, "shape"), error))
        return false;
    const char *order = find_value(header, "fortran_order");
    if (*order != 'T' && *order != 'F')
        return refuse_header(error);
    layout.fortran = *order == 'T';
    array->format = format_of(&layout);
    size_t bytes_left = source->bytes - ftello(source->file);
    if (!array_allocate(array, source, layout.bytes, bytes_left, error))
        return false;
    /* numpy.save() called twice on one open file leaves a second array after the first. */
    if (bytes_left > array_count(array) * layout.bytes)
        return error_input(error, "more data follow its array of shape %s; save one array a file",
                           array_shape_text(array->rank, array->shape).text);
    return read_values(array, &layout, source->file, error);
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
    for (size_t i = 0, count = array_count(array); i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &array->values[i], sizeof bits);
        bits = htole32(bits);
        fwrite_unlocked(&bits, sizeof bits, 1, stream);
    }
}

static bool write_npy(const struct array *array, const char *path, const char *comment,
                      struct error *error)
{
    return array_print(array, path, comment, print_npy, error);
}

const struct array_format array_npy = {
    .magics = {"\x93NUMPY"}, .endings = {".npy"}, .read = read_npy, .write = write_npy};
