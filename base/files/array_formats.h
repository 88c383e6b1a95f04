/* Between array.c and the reader of each format. Their errors leave the path to array.c. */
#pragma once

#include "base/files/array_file.h"

#include <stdio.h>

struct array_source {
    FILE *file;   /* an ordinary file at its start, neither gzipped nor in UTF-16 */
    size_t bytes; /* of its content */
    enum { ARRAY_FITS, ARRAY_NPY, ARRAY_TEXT } kind;
    size_t max_count;
    const char *member;       /* of the file's arrays, or "" */
    array_shape_check *check; /* or NULL */
    bool as_frames;
    bool is_recording; /* these two as array_read_fits() finds them */
    long pixels_lost;
};

/* On success, the caller closes `file`. */
bool array_source_open(struct array_source *source, const char *path, size_t max_count,
                       struct error *error);

/* Allocates for the shape that a header claims, once it has proved plausible. The file has
 * `bytes_left` for values of `value_bytes` each, which is 0 if they are compressed. */
bool array_allocate(struct array *array, const struct array_source *source, size_t value_bytes,
                    size_t bytes_left, struct error *error);

/* Each takes a zeroed array, which the caller frees after a failure too. */
bool array_read_fits(struct array *array, struct array_source *source, struct error *error);
bool array_read_npy(struct array *array, const struct array_source *source, struct error *error);
bool array_read_text(struct array *array, const struct array_source *source, struct error *error);
