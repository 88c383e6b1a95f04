#include "base/core/date.h"

#include "base/core/text.h"

#include <math.h>

struct date_text date_text(const char *format, time_t when)
{
    struct date_text date;
    struct tm parts;
    if (!gmtime_r(&when, &parts) || !strftime(date.text, sizeof date.text, format, &parts))
        date.text[0] = '\0';
    return date;
}

struct date_text date_precise(const char *format, double unix_s)
{
    long long ms = unix_s > 0 && unix_s < 1e11 ? (long long)floor(unix_s * 1000) : 0;
    struct date_text date = date_text(format, ms / 1000);
    text_append(date.text, sizeof date.text, ".%03lldZ", ms % 1000);
    return date;
}
