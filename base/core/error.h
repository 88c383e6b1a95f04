/* How set-up code fails: it returns false or NULL and fills one of these. Only main() exits. */
#pragma once

#include <stdbool.h>

/* The values are the program's exit status. */
enum error_kind {
    ERROR_NONE = 0,
    ERROR_RUNTIME = 1, /* failed while running */
    ERROR_INPUT = 2,   /* bad usage, configuration or input file */
};

struct error {
    enum error_kind kind;
    char text[1024]; /* the cause, and the remedy where there is one; no final newline */
};

void error_format(struct error *error, enum error_kind kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Puts context ("bench.ini:12: control.matrix: ") before the text. */
void error_format_prefix(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static inline bool error_failed(void)
{
    return false;
}

/* These yield false, for `return error_input(...)`. Macros, so that the analyser sees it too. */
#define error_input(error, ...) (error_format(error, ERROR_INPUT, __VA_ARGS__), error_failed())
#define error_runtime(error, ...) (error_format(error, ERROR_RUNTIME, __VA_ARGS__), error_failed())
#define error_prefix(error, ...) (error_format_prefix(error, __VA_ARGS__), error_failed())
#define error_no_memory(error) error_runtime(error, "out of memory")
