/* aortc-reader decodes the formats that need libraries of their own, for array_child.c. As a
 * program apart it keeps them out of aortc, whose every command would have to load them. */
#include "base/files/readers/reader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define AS_READER(name, function, ...) {name, function},

static const struct {
    const char *name;
    bool (*read)(struct reader *reader);
} formats[] = {LIBRARY_FORMATS(AS_READER)};

int main(int count, char **arguments)
{
    if (count != CHILD_ARGUMENTS) {
        fputs("aortc-reader is started by aortc; to convert a file, use `aortc convert`\n", stderr);
        return ERROR_INPUT;
    }
    child_start();
    rewind(stdin);
    static struct reader reader;
    reader = (struct reader){.format = arguments[CHILD_FORMAT],
                             .bytes = strtoull(arguments[CHILD_BYTES], NULL, 10),
                             .channel = strtol(arguments[CHILD_CHANNEL], NULL, 10),
                             .members.wanted = arguments[CHILD_MEMBER]};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(reader.format, formats[i].name) == 0 &&
            strcmp(arguments[CHILD_VERSION], AORTC_VERSION) == 0)
            child_finish(formats[i].read(&reader) ? reader.array.format : PIXEL_F32, &reader.error);
    error_format(&reader.error, ERROR_RUNTIME,
                 "aortc-reader is of version " AORTC_VERSION "; restart aortc after an update");
    child_finish(PIXEL_F32, &reader.error);
}
