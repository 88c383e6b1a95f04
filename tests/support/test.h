/* cmocka, with the headers that it needs first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A failed cmocka check never returns, which the analyser cannot know unless it is told. */
#define require(condition, ...)                                                                    \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fail_msg(__VA_ARGS__);                                                                 \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/* For a call that returns false or NULL and fills `error`. */
#define assert_succeeds(call, error) require(call, "%s: %s", #call, (error).text)

#define assert_contains(text, part)                                                                \
    require(strstr(text, part), "\"%s\" does not contain \"%s\"", text, part)

/* A NaN fails. */
#define assert_near(value, expected, tolerance)                                                    \
    require(fabs((double)(value) - (double)(expected)) <= (tolerance),                             \
            "%s is %.9g, not %.9g within %g", #value, (double)(value), (double)(expected),         \
            (double)(tolerance))
