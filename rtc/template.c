/* A first INI file for a camera and a mirror, with the help of their keys as its comments. */
#include "rtc/rtc.h"

#include "config/value.h"
#include "rtc/devices/devices.h"
#include "rtc/parameters/probe.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TO_FILL_IN "FILL IN"

/* A plugin's texts are anybody's, and a line break in one would end the comment. */
static void write_start(FILE *file, const char *text, size_t most)
{
    for (; text && *text && most > 0; text++, most--)
        fputc(iscntrl((unsigned char)*text) ? ' ' : *text, file);
}

static void write_plain(FILE *file, const char *text)
{
    write_start(file, text, SIZE_MAX);
}

/* The unit belongs to the first sentence. */
static void write_help(FILE *file, const struct config_key *key)
{
    const char *rest = key->help ? strstr(key->help, ". ") : NULL;
    fputs("\n; ", file);
    write_start(file, key->help, rest ? (size_t)(rest - key->help) : SIZE_MAX);
    if (key->unit && *key->unit) {
        fputs(" (", file);
        write_plain(file, key->unit);
        fputs(")", file);
    }
    write_plain(file, rest);
}

/* With no `value`, the line is left for the user, and shows the default. */
static void write_key(FILE *file, const struct config_key *key, const char *value)
{
    write_help(file, key);
    fputs(value ? "\n" : "\n; ", file);
    write_plain(file, key->name);
    fputs(value || (key->fallback && *key->fallback) ? " = " : " =", file);
    const char *quote = value && strpbrk(value, " ;#'") ? "\"" : "";
    fputs(quote, file);
    write_plain(file, value ? value : key->fallback);
    fprintf(file, "%s%s\n", quote, key->required && !value ? "    ; " TO_FILL_IN : "");
}

static struct config_key table_key(const char *section, const char *name)
{
    const struct config_key *key = config_keys;
    while (strcmp(key->section, section) != 0 || strcmp(key->name, name) != 0)
        key++;
    return *key;
}

static void write_common(FILE *file, const char *section, const char *const *names, bool required)
{
    for (; *names; names++) {
        struct config_key key = table_key(section, *names);
        key.required = required;
        write_key(file, &key, NULL);
    }
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void write_heading(FILE *file, const char *section, const char *name, const char *value)
{
    struct config_key key = table_key(section, name);
    fprintf(file, "\n\n[%s]\n", section);
    write_key(file, &key, value);
}

static void write_drivers(FILE *file, const struct aortc_key *keys, size_t count)
{
    for (const struct aortc_key *key = keys; count > 0; key++, count--)
        write_key(file,
                  &(struct config_key){.name = key->name,
                                       .fallback = key->fallback,
                                       .unit = key->unit,
                                       .required = !key->fallback,
                                       .help = key->help},
                  NULL);
}

struct chosen {
    struct config_value camera_name, sensor, mirror_name;
    const struct aortc_camera_driver *camera;
    const struct aortc_mirror_driver *mirror;
};

static void write_file(FILE *file, const struct chosen *chosen)
{
    fputs("; A bench for aortc. A line that begins with ; is a comment: take that away to use a "
          "key.\n"
          "; `aortc check` says what is still missing, and docs/reference/configuration.md lists "
          "every key.\n"
          "; Paths are relative to this file. Calibration finds the boxes and makes the matrices.",
          file);
    write_heading(file, "camera", "driver", chosen->camera_name.text);
    write_drivers(file, chosen->camera->keys, chosen->camera->key_count);
    write_common(file, "camera", NAMES("width", "height"), chosen->camera == &camera_udp_driver);
    write_common(file, "camera", NAMES("saturation", "timeout_ms"), false);
    write_heading(file, "sensor", "type", chosen->sensor.text);
    write_heading(file, "mirror", "driver", chosen->mirror_name.text);
    write_drivers(file, chosen->mirror->keys, chosen->mirror->key_count);
    write_common(file, "mirror", NAMES("actuators"), probe_cannot_ask_count(chosen->mirror));
    write_common(file, "mirror", NAMES("min", "max", "flat"), !chosen->mirror->has_default_limits);
    write_common(file, "mirror", NAMES("park", "max_step", "map", "max_difference"), false);
    write_heading(file, "control", "gain", NULL);
    write_common(file, "control", NAMES("leak"), false);
    write_heading(file, "compute", "engine", NULL);
    write_heading(file, "realtime", "ingest_core", NULL);
    write_common(file, "realtime", NAMES("output_core", "priority"), false);
}

static bool convert(const char *section, const char *name, const char *text,
                    struct config_value *value, struct error *error)
{
    struct config_key key = table_key(section, name);
    char folder[PATH_MAX];
    if (!realpath(".", folder))
        return error_runtime(error, "the working directory has gone");
    if (!value_convert(&key, text, folder, value, error))
        return error_prefix(error, "--%s: ", section);
    for (const char *at = value->text; *at; at++)
        if (iscntrl((unsigned char)*at) || *at == '"' || *at == '\\')
            return error_input(error,
                               "--%s: an INI file cannot name a path with a double quote, "
                               "a backslash or a control character",
                               section);
    return true;
}

char *rtc_template(const char *camera, const char *sensor, const char *mirror, struct error *error)
{
    struct chosen chosen;
    if (!convert("camera", "driver", camera, &chosen.camera_name, error) ||
        !convert("sensor", "type", sensor, &chosen.sensor, error) ||
        !convert("mirror", "driver", mirror, &chosen.mirror_name, error))
        return NULL;
    chosen.camera = devices_find_camera(chosen.camera_name.text, false, error);
    chosen.mirror = chosen.camera ? devices_find_mirror(chosen.mirror_name.text, error) : NULL;
    if (!chosen.mirror) {
        error_prefix(error, "--%s: ", chosen.camera ? "mirror" : "camera");
        return NULL;
    }
    char *text = NULL;
    size_t bytes;
    FILE *file = open_memstream(&text, &bytes);
    if (file)
        write_file(file, &chosen);
    if (file && fclose(file) == 0)
        return text;
    free(text);
    error_no_memory(error);
    return NULL;
}
