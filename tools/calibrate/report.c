/* What a calibration tells its user. */
#include "base/core/log.h"
#include "base/core/text.h"
#include "tools/calibrate/calibrate.h"

#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#define NUMBERS_SHOWN 12

void calibrate_progress(struct calibration *run, double fraction)
{
    int percent = (int)(100 * fraction);
    if (run->quiet || percent == run->percent_shown)
        return;
    if (run->options.progress)
        fprintf(stderr, "{\"step\": \"%s\", \"fraction\": %.2f}\n", run->step->name,
                percent / 100.0);
    else if (isatty(STDERR_FILENO))
        fprintf(stderr, "\r%s: %3d%%", run->step->name, percent);
    run->percent_shown = percent;
}

void calibrate_end_progress(struct calibration *run)
{
    if (run->percent_shown >= 0 && !run->options.progress && isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
    run->percent_shown = -1;
}

static json_t *member(json_t *object, const char *name)
{
    if (!json_object_get(object, name))
        json_object_set_new(object, name, json_object());
    return json_object_get(object, name);
}

json_t *calibrate_results(struct calibration *run, const char *device)
{
    json_t *results = member(run->results, run->step->name);
    return *device ? member(member(results, "devices"), device) : results;
}

void calibrate_report(struct calibration *run, const char *device, json_t *figures,
                      const char *format, ...)
{
    calibrate_end_progress(run);
    json_object_update_new(calibrate_results(run, device), figures);
    if (run->options.json)
        return;
    printf("%s%s%s: ", run->step->name, *device ? " " : "", device);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
    fflush(stdout);
}

void calibrate_warn_of(const json_t *numbers, const char *what, const char *remedy)
{
    size_t count = json_array_size(numbers);
    char list[NUMBERS_SHOWN * 16] = "";
    for (size_t i = 0; i < LESSER(count, NUMBERS_SHOWN); i++)
        text_append(list, sizeof list, "%s%d", i ? ", " : "",
                    (int)json_integer_value(json_array_get(numbers, i)));
    if (count > NUMBERS_SHOWN)
        log_warning("%s (%s and %zu more): %s", what, list, count - NUMBERS_SHOWN, remedy);
    else if (count)
        log_warning("%s (%s): %s", what, list, remedy);
}

void calibrate_warn_of_dead(const json_t *actuators)
{
    calibrate_warn_of(actuators, "dead actuators",
                      "the sensor did not see them move, so their columns are 0; they are stuck, "
                      "outside the beam, or need more --frames");
}
