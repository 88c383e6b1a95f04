#include "base/core/log.h"

#include "base/core/date.h"
#include "base/core/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool log_shows_times;
void (*log_listener)(enum log_level level, const char *text);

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

const char *log_level_name(enum log_level level)
{
    return level == LOG_LEVEL_ERROR ? "error" : level == LOG_LEVEL_WARNING ? "warning" : "info";
}

void log_print(enum log_level level, double unix_s, const char *text)
{
    bool plain = level == LOG_LEVEL_INFO;
    if (logs_to_journal()) /* which adds the time and the name, and shows the priority itself */
        fprintf(stderr, "<%d>%s\n", (int)level, text);
    else
        fprintf(stderr, "%s%saortc: %s%s%s\n",
                log_shows_times ? date_precise(DATE_ISO, unix_s).text : "",
                log_shows_times ? " " : "", plain ? "" : log_level_name(level), plain ? "" : ": ",
                text);
}

void log_line(enum log_level level, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_make_printable(text);
    if (log_listener)
        log_listener(level, text);
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    log_print(level, (double)now.tv_sec + (double)now.tv_nsec / 1e9, text);
}
