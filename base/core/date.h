/* Dates as text, in UTC. Any number of threads may ask at once. */
#pragma once

#include <time.h>

#define DATE_ISO "%Y-%m-%dT%H:%M:%S"

struct date_text {
    char text[32];
};

/* `format` is strftime's. */
struct date_text date_text(const char *format, time_t when);

/* The same, followed by the milliseconds and "Z". */
struct date_text date_precise(const char *format, double unix_s);
