/* Between array_file.c and the file of each format. */
#pragma once

#include "base/files/array_file.h"
#include "base/files/colour.h"

#include <stdio.h>

#define ARRAY_READER "aortc-reader"

struct array_source {
    FILE *file;   /* an ordinary file at its start, and not gzipped */
    size_t bytes; /* of its content */
    size_t max_count;
    const char *member; /* of the file's arrays, or "" */
    enum channel channel;
    const struct array_format *format;
    array_shape_check *check; /* or NULL */
    bool any_size;            /* the caller would not notice a value too many */
    bool as_frames;
    bool is_recording; /* these two as the reader of FITS finds them */
    long pixels_lost;
};

/* A row of the table in array_formats.c. */
struct array_format {
    const char *name;
    const char *magics[5];  /* as array_source_begins_with() takes them, up to a NULL */
    const char *endings[4]; /* the names that ask for it, likewise */
    bool has_members;       /* it holds several arrays, of which brackets choose one */
    bool may_end_in_frames; /* its users often make them the last axis */
    bool is_picture;        /* its reader sees to colour */

    /* Where magics cannot tell; or NULL. */
    bool (*recognises)(const struct array_source *source);

    /* Takes a zeroed array, which the caller frees after a failure too. The caller also adds the
     * path to errors. */
    bool (*read)(struct array *array, struct array_source *source, struct error *error);

    /* As array_save(); NULL if it has no endings. */
    bool (*write)(const struct array *array, const char *path, const char *comment,
                  struct error *error);
};

extern const struct array_format array_text;

/* On success, the caller closes `file`. */
bool array_source_open(struct array_source *source, const char *path, size_t max_count,
                       struct error *error);

/* In `magic`, ? is any byte and ~ is 0; "@N " before it looks N bytes further on. */
bool array_source_begins_with(const struct array_source *source, const char *magic);

/* Fills the last block with zeros, in a scratch copy. `bytes` stays as it was. */
bool array_source_pad(struct array_source *source, size_t block_bytes, struct error *error);

/* Sets the format that the content asks for; what has no magic is text. */
bool array_recognise(struct array_source *source, struct error *error);

/* Has that program decode it, as base/files/child_report.h says. */
bool array_child_read(struct array *array, const char *program, const struct array_source *source,
                      struct error *error);

/* The same with aortc-reader, which lies beside this program. */
bool array_read_by_reader(struct array *array, struct array_source *source, struct error *error);

/* Allocates for the shape that a header claims, once it has proved plausible. The file has
 * `bytes_left` for values of `value_bytes` each, which is 0 if they are compressed. */
bool array_allocate(struct array *array, const struct array_source *source, size_t value_bytes,
                    size_t bytes_left, struct error *error);

typedef void array_printer(const struct array *array, const char *comment, FILE *stream);

/* For writers: the file appears whole or not at all. */
bool array_print(const struct array *array, const char *path, const char *comment,
                 array_printer *print, struct error *error);
