/* Text in buffers of a fixed size. */
#pragma once

#include <stddef.h>

/* Adds to the end of `text`, as much as fits. */
void text_append(char *text, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Turns control characters into '?', so that outside text cannot forge a line or steer a terminal.
 */
void text_make_printable(char *text);

/* Replaces all but printable ASCII, for a file's words, which may go to a terminal or into JSON. */
void text_make_ascii(char *text, char replacement);
