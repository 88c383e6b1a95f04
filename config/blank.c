#include "config/blank.h"

#include "base/core/common.h"

#include <string.h>

size_t blank_length(const char *text)
{
    /* Also no-break, thin, zero-width and ideographic spaces, and the byte-order mark. */
    static const char *const blanks[] = {" ",      "\t",     "\f",     "\u00a0", "\u202f",
                                         "\u2009", "\u200b", "\u3000", "\ufeff"};
    for (size_t i = 0; i < COUNT_OF(blanks); i++)
        if (strncmp(text, blanks[i], strlen(blanks[i])) == 0)
            return strlen(blanks[i]);
    return 0;
}

char *blank_skip(char *text)
{
    while (blank_length(text))
        text += blank_length(text);
    return text;
}

char *blank_trim(char *text)
{
    char *start = blank_skip(text), *end = start;
    for (char *next = start; *next; next = blank_skip(end))
        end = next + 1;
    *end = '\0';
    return start;
}
