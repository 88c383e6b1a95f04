#include "base/files/npy_header.h"

#include <ctype.h>
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#define MAX_HEADER 10000 /* numpy's own limit */

static bool refuse_header(struct error *error)
{
    return error_input(error, "truncated or damaged .npy header; copy or save it again");
}

static bool read_header(FILE *file, char header[MAX_HEADER + 1], struct error *error)
{
    unsigned char start[8];
    uint32_t size = 0;
    if (fread(start, sizeof start, 1, file) != 1)
        return refuse_header(error);
    if (start[6] < 1 || start[6] > 3)
        return error_input(error, ".npy version %d is not one of 1, 2 and 3", start[6]);
    size_t size_bytes = start[6] == 1 ? 2 : 4;
    if (fread(&size, size_bytes, 1, file) != 1)
        return refuse_header(error);
    size_t length = le32toh(size);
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

static bool parse_type(struct number_type *type, const char *text, struct error *error)
{
    if (*text != '[' && (strlen(text) < 4 || !strchr("<>|=", text[1])))
        return refuse_header(error);
    type->kind = *text == '[' ? 'V' : text[2];
    if (!strchr("biuf", type->kind))
        return error_input(error, "it holds %s; save a plain array of real numbers",
                           type->kind == 'O'   ? "Python objects"
                           : type->kind == 'c' ? "complex numbers"
                           : type->kind == 'V' ? "a structured array"
                                               : "text or dates");
    type->swapped = text[1] == (HOST_IS_BIG_ENDIAN ? '<' : '>');
    size_t bytes = type->bytes = strtoul(text + 3, NULL, 10);
    if (type->kind == 'f' && bytes > 8)
        return error_input(error, "its long doubles differ between machines; save it as float64");
    return (bytes == 1 ? type->kind != 'f'
                       : type->kind != 'b' && (bytes == 2 || bytes == 4 || bytes == 8)) ||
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

bool npy_header_read(struct npy_header *header, FILE *file, struct error *error)
{
    char text[MAX_HEADER + 1];
    *header = (struct npy_header){0};
    if (!read_header(file, text, error) ||
        !parse_type(&header->type, find_value(text, "descr"), error) ||
        !parse_shape(&header->array, find_value(text, "shape"), error))
        return false;
    const char *order = find_value(text, "fortran_order");
    header->by_columns = *order == 'T';
    header->array.format = number_format(header->type);
    return *order == 'T' || *order == 'F' || refuse_header(error);
}
