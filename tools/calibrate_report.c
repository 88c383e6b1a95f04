/* What a calibration tells its user. */
#include "base/common.h"
#include "base/log.h"
#include "tools/calibrate.h"

#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#define NUMBERS_SHOWN 12

void calibrate_progress(struct calibration *run, double fraction)
{
    int percent = (int)(100 * fraction);
    if (percent == run->percent_shown || !isatty(STDERR_FILENO))
        return;
    fprintf(stderr, "\r%s: %3d%%", run->step->name, percent);
    run->percent_shown = percent;
}

void calibrate_end_progress(struct calibration *run)
{
    if (run->percent_shown >= 0)
        fputs("\r\033[K", stderr);
    run->percent_shown = -1;
}

void calibrate_report(struct calibration *run, json_t *figures, const char *format, ...)
{
    calibrate_end_progress(run);
    json_t *result = json_object_get(run->results, run->step->name);
    json_object_update_new(result, figures);
    if (run->options.json)
        return;
    printf("%s: ", run->step->name);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    printf("\n  saved%s: %s\n", run->step->key ? " and in use" : "",
           json_member_text(result, "file"));
    fflush(stdout);
}

void calibrate_warn_of(const json_t *numbers, const char *what, const char *remedy)
{
    size_t count = json_array_size(numbers);
    char list[NUMBERS_SHOWN * 16] = "";
    for (size_t i = 0; i < LESSER(count, NUMBERS_SHOWN); i++) {
        size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s%d", i ? ", " : "",
                 (int)json_integer_value(json_array_get(numbers, i)));
    }
    if (count > NUMBERS_SHOWN)
        log_warning("%s (%s and %zu more): %s", what, list, count - NUMBERS_SHOWN, remedy);
    else if (count)
        log_warning("%s (%s): %s", what, list, remedy);
}
