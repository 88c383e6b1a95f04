/* Messages for people, one line each on standard error. Not for real-time threads. */
#pragma once

#include <stdbool.h>

/* The values are syslog's priorities. */
enum log_level { LOG_LEVEL_ERROR = 3, LOG_LEVEL_WARNING = 4, LOG_LEVEL_INFO = 6 };

const char *log_level_name(enum log_level level); /* "error", "warning" or "info" */

/* Set these before any thread starts: whether lines begin with their time, and who hears of each
 * before it is written. */
extern bool log_shows_times;
extern void (*log_listener)(enum log_level level, const char *text);

/* For printable text of which the listener knows. */
void log_print(enum log_level level, double unix_s, const char *text);

void log_line(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define log_info(...) log_line(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_line(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_line(LOG_LEVEL_ERROR, __VA_ARGS__)
