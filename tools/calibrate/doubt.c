/* What keeps a measurement that is known to be bad out of use. */
#include "base/core/log.h"
#include "tools/calibrate/calibrate.h"

#include <stdarg.h>

bool calibrate_doubt(struct calibration *run, struct error *error, const char *format, ...)
{
    char why[sizeof error->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    calibrate_end_progress(run);
    if (run->options.force) {
        log_warning("%s", why);
        return true;
    }
    run->doubted = true;
    return error_runtime(error, "%s (--force takes it anyway)", why);
}

bool calibrate_check_unpoked(struct calibration *run, struct error *error)
{
    if (!run->judges || run->forced_poke)
        return true;
    json_t *status = client_command(run->client, "status", error);
    bool answered = status, poked = json_is_true(json_object_get(status, "poked"));
    json_decref(status);
    run->forced_poke = poked && run->options.force;
    return answered && (!poked || calibrate_doubt(run, error,
                                                  "another client's pattern is on the mirror, and "
                                                  "would be in the result; end `aortc poke`"));
}
