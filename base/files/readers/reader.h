/* Between aortc-reader's main() and the file of each format. The process reads one array and ends,
 * so what a library has opened is left open. */
#pragma once

#include "base/core/common.h"
#include "base/files/child_report.h"
#include "base/files/colour.h"
#include "base/files/library_formats.h"
#include "base/files/members.h"

#define READER_INPUT "/proc/self/fd/0"

struct reader {
    const char *format; /* its name */
    size_t bytes;       /* of the file, which is the standard input */
    enum channel channel;
    struct members members;
    struct array array; /* as told, without values */
    struct error error;
    char complaint[200]; /* the library's first */
};

/* Each tells the shape and then the values. */
#define AS_DECLARATION(name, function, ...) bool function(struct reader *reader);
LIBRARY_FORMATS(AS_DECLARATION)
bool read_by_matio(struct reader *reader);

void reader_complain(struct reader *reader, const char *complaint);

/* Yields false: the file is damaged, as the first complaint says, or else as `cause` does. */
bool reader_refuse(struct reader *reader, const char *cause);

/* For a library whose handler of errors must not return. */
_Noreturn void reader_give_up(struct reader *reader, const char *cause);

/* Zeros, which last as long as the process. It ends that if there is no memory. */
void *reader_allocate(struct reader *reader, size_t count, size_t size);

void reader_tell_shape(struct reader *reader, struct array array, bool by_columns);

/* (height, width), or (pages, height, width) if there are several. */
struct array reader_picture_shape(size_t pages, size_t height, size_t width,
                                  struct number_type type);

/* Tells one value of each pixel, as colour_reduce() leaves it. */
bool reader_tell_pixels(struct reader *reader, const void *samples, struct number_type type,
                        size_t pixels, size_t samples_each);
