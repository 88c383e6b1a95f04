/* The files of arrays. docs/reference/files.md has the formats. */
#pragma once

#include "base/core/array.h"

/* Tells the format from the content, and takes a path as base/files/array_name.h does. Errors begin
 * with the path. Values that are not finite are kept, since frames may hold them. A file of more
 * than `max_count` values is refused from its header, or in text on reaching that count. One row or
 * column of text, or a scalar, has rank 1. */
bool array_read(struct array *array, const char *path, size_t max_count, struct error *error);

/* Sees an array's rank and shape, and refuses them or not. */
typedef bool array_shape_check(const struct array *array, struct error *error);

/* The same, with a check that comes before anything is allocated, except in text. */
bool array_read_checked(struct array *array, const char *path, size_t max_count,
                        array_shape_check *check, struct error *error);

/* One image, a cube of them or a recording's pixels, as (frames, height, width). */
bool array_read_frames(struct array *array, const char *path, struct error *error);

struct array_card {
    const char *name, *comment;
    const char *text; /* or NULL for the number */
    double number;
};

/* Writes 32-bit FITS. The file appears whole or not at all. */
bool array_write(const struct array *array, const char *path, const struct array_card *cards,
                 size_t card_count, struct error *error);

enum array_file_kind {
    ARRAY_FILE_FITS,
    ARRAY_FILE_NOT_FITS,
    ARRAY_FILE_OTHER, /* no format has that ending */
};

/* What the name's ending asks for. */
enum array_file_kind array_file_kind(const char *path);

/* Writes that format, or text for any other ending. `comment` is NULL, or whole lines that begin
 * with #, to head a text. The file appears whole or not at all. */
bool array_save(const struct array *array, const char *path, const char *comment,
                struct error *error);
