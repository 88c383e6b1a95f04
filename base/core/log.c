#include "base/core/log.h"

#include "base/core/text.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The variable is inherited, so it counts only if it names our standard error. */
static bool logs_to_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat ours;
    if (!stream || fstat(STDERR_FILENO, &ours) != 0)
        return false;
    char name[48];
    snprintf(name, sizeof name, "%lu:%lu", (unsigned long)ours.st_dev, (unsigned long)ours.st_ino);
    return strcmp(stream, name) == 0;
}

void log_line(enum log_level level, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_make_printable(text);
    static const char *const words[] = {
        [LOG_LEVEL_ERROR] = "error: ", [LOG_LEVEL_WARNING] = "warning: ", [LOG_LEVEL_INFO] = ""};
    if (logs_to_journal()) /* which adds the name, and shows the priority in its own way */
        fprintf(stderr, "<%d>%s\n", (int)level, text);
    else
        fprintf(stderr, "aortc: %s%s\n", words[level], text);
}
