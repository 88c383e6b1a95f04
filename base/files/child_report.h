/* The side of the child process that decodes an array; array_child.c is its parent's.
 *
 * The child has the file as its input. It writes a report with the shape, then a report before each
 * run of values, and a last one with its verdict. Any report may be an error instead. */
#pragma once

#include "base/core/array.h"
#include "base/files/numbers.h"

#define CHILD_CHUNK ((size_t)1 << 18) /* values */

enum child_argument {
    CHILD_PROGRAM,
    CHILD_VERSION,
    CHILD_FORMAT,
    CHILD_BYTES,
    CHILD_MEMBER,
    CHILD_CHANNEL,
    CHILD_ARGUMENTS
};

struct child_report {
    struct error error; /* ERROR_NONE while all is well. It stays first, for other versions */
    struct array array; /* without values */
    size_t value_bytes, bytes_left; /* as array_allocate() takes them */
    bool by_columns;                /* as array_fill() takes it */
    size_t values;                  /* that follow */
};

/* From here on the child is ended if it makes no progress. */
void child_start(void);

/* Says that it has made some, and may need long for so many values that it must decode at once. */
void child_allow_time(size_t values);

/* The parent judges the shape, and ends a child whose array it refuses. */
void child_tell_shape(const struct child_report *report);
void child_tell_values(const void *numbers, struct number_type type, size_t count);

/* `format` is the array's, now that all its values are known. */
_Noreturn void child_finish(enum pixel_format format, const struct error *error);
