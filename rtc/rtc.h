/* What the command line may ask of the controller. */
#pragma once

#include "base/core/error.h"
#include "base/core/json.h"

#include <stddef.h>

struct rtc_options {
    const char *config_path;
    const char *const *overrides; /* "section.key=value" */
    size_t override_count;
};

/* Each is named as in an INI file. The last two may be NULL. */
struct rtc_choices {
    const char *camera, *sensor, *mirror, *device, *producer;
};

/* The text of a first INI file, for the caller to free. */
char *rtc_template(const struct rtc_choices *choices, struct error *error);

/* The service, until `ctl stop`, SIGTERM, SIGINT or SIGHUP. It forks, and returns in both
 * processes; an error without text has been logged by the other. Once in a process. */
bool rtc_run(const struct rtc_options *options, struct error *error);

/* Parks the mirror if the last service at this configuration's socket left it driven. */
bool rtc_park(const struct rtc_options *options, struct error *error);

/* Validates the configuration and its files, opening no device. The summary, which the caller
 * releases, is in docs/reference/commands.md. */
json_t *rtc_check(const struct rtc_options *options, struct error *error);

struct rtc_check_drivers {
    bool cameras, mirrors;
    bool move;  /* the mirrors, within their limits */
    int frames; /* to read, and the fewest commands to send */
};

/* Tries the drivers against the rules of the plugin headers, in child processes. The summary, which
 * the caller releases, is in docs/how-to/drivers.md. */
json_t *rtc_check_drivers(const struct rtc_options *options, const struct rtc_check_drivers *wishes,
                          struct error *error);

/* Puts the text of control.numerator, denominator, lead or notches into a law. */
struct law_spec;
bool rtc_read_law_list(struct law_spec *spec, const char *key, const char *text,
                       struct error *error);

/* Moves this process's solver to a GPU that nothing else uses, if there is one. */
void rtc_solve_on_free_gpu(void);

/* Looks for GigE Vision, USB3 Vision and GenTL cameras: {"cameras": [...]}, which the caller
 * releases. `producer` is as the key, or "". */
json_t *rtc_cameras(const char *producer, struct error *error);

/* Runs recorded frames through the loop and writes a recording. */
bool rtc_replay(const struct rtc_options *options, const char *frames_path, const char *out_path,
                size_t *frame_count, struct error *error);
