#include "base/files/dark_settings.h"

#include "base/core/common.h"
#include "base/files/calibration.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A plugin's keys are not known here, so their names have to tell. */
static bool affects_dark(const char *key, size_t length)
{
    static const char *const words[] = {
        "driver", "width",      "height",      "expos",   "gain",     "frame_rate",
        "format", "binning",    "black",       "bias",    "offset",   "region",
        "serial", "read_noise", "temperature", "feature", "pixel_map"};
    if (strncmp(key, "layer", 5) == 0 || strncmp(key, "laser", 5) == 0)
        return false; /* heights in the simulator's sky */
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (memmem(key, length, words[i], strlen(words[i])))
            return true;
    return false;
}

static const char *next_line(const char *line)
{
    line += strcspn(line, "\n");
    return line + (*line == '\n');
}

char *dark_settings_of(const char *configuration, const char *camera)
{
    char prefix[CALIBRATION_KEY_BYTES];
    size_t skip = snprintf(prefix, sizeof prefix, "camera.%s%s", camera, *camera ? "." : "");
    char *settings = calloc(strlen(configuration) + 1, 1);
    for (const char *line = configuration; settings && *line; line = next_line(line)) {
        if (skip >= sizeof prefix || strncmp(line, prefix, skip) != 0)
            continue;
        const char *key = line + skip;
        size_t length = strcspn(key, " .\n");
        if (key[length] == ' ' && affects_dark(key, length))
            strncat(settings, key, next_line(key) - key);
    }
    return settings;
}

/* The value of the key that `wanted` begins with. */
static const char *value_in(const char *settings, const char *wanted)
{
    size_t length = strcspn(wanted, "=\n") + 1;
    for (const char *line = settings; *line; line = next_line(line))
        if (strncmp(line, wanted, length) == 0 && line[length - 1] == '=')
            return line + length;
    return " not set";
}

/* A plugin or a pixel map is the same one after the bench's folder has moved. */
static const char *without_folder(const char *value)
{
    return strncmp(value, " /", 2) == 0 ? memrchr(value, '/', strcspn(value, "\n")) : value;
}

static bool is_same_value(const char *was, const char *is)
{
    size_t length = strcspn(was, "\n");
    return length == strcspn(is, "\n") && memcmp(was, is, length) == 0;
}

static bool differs_in(const char *keys, const char *saved, const char *now, char *change,
                       size_t room)
{
    for (const char *line = keys; *line; line = next_line(line)) {
        const char *was = value_in(saved, line), *is = value_in(now, line);
        if (is_same_value(without_folder(was), without_folder(is)))
            continue;
        snprintf(change, room, "%.*s was%.*s and is now%.*s", (int)strcspn(line, " \n"), line,
                 (int)strcspn(was, "\n"), was, (int)strcspn(is, "\n"), is);
        return true;
    }
    return false;
}

bool dark_settings_differ(const char *saved, const char *now, char *change, size_t room)
{
    return differs_in(saved, saved, now, change, room) || differs_in(now, saved, now, change, room);
}
