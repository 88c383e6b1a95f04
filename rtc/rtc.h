/* What the command line may ask of the controller. */
#pragma once

#include "base/error.h"

#include <stddef.h>

struct rtc_options {
    const char *config_path;
    const char *const *overrides; /* "section.key=value" */
    size_t override_count;
};

/* The service, until `ctl stop`, SIGTERM or SIGINT. */
bool rtc_run(const struct rtc_options *options, struct error *error);

/* Runs recorded frames through the loop and writes a recording. */
bool rtc_replay(const struct rtc_options *options, const char *frames_path, const char *out_path,
                struct error *error);
