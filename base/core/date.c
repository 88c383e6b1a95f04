#include "base/core/date.h"

struct date_text date_text(const char *format, time_t when)
{
    struct date_text date;
    struct tm parts;
    if (!gmtime_r(&when, &parts) || !strftime(date.text, sizeof date.text, format, &parts))
        date.text[0] = '\0';
    return date;
}
