#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

void log_line(const char *level, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    /* A file name or a value must not be able to forge a line or steer the terminal. */
    for (char *letter = text; *letter; letter++)
        if ((unsigned char)*letter < ' ' || *letter == '\177')
            *letter = '?';
    fprintf(stderr, "aortc: %s%s\n", level, text);
}
