/* A first INI file for a camera and a mirror, with the help of their keys as its comments. */
#include "rtc/rtc.h"

#include "camera/genicam.h"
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

static struct config_key driver_key(const struct aortc_key *key)
{
    return (struct config_key){.name = key->name,
                               .fallback = key->fallback,
                               .unit = key->unit,
                               .required = !key->fallback,
                               .help = key->help};
}

struct chosen {
    struct config_value camera_name, sensor, mirror_name;
    struct config_value device, producer; /* "" if left out */
    const struct aortc_camera_driver *camera;
    const struct aortc_mirror_driver *mirror;
};

/* `row` names the keys that get the chosen device and producer. */
static void write_driver_keys(FILE *file, const struct chosen *chosen, struct camera_row row,
                              const struct aortc_key *keys, size_t count)
{
    for (const struct aortc_key *own = keys; count > 0; own++, count--) {
        struct config_key key = driver_key(own);
        bool device = row.device_key && strcmp(own->name, row.device_key) == 0;
        bool producer = row.producer_key && strcmp(own->name, row.producer_key) == 0;
        const char *value = device ? chosen->device.text : producer ? chosen->producer.text : "";
        key.required |= producer && !getenv(GENTL_PATH_VARIABLE);
        write_key(file, &key, *value ? value : NULL);
    }
}

static void write_file(FILE *file, const struct chosen *chosen)
{
    fputs("; A bench for aortc. A line that begins with ; is a comment: take that away to use a "
          "key.\n"
          "; `aortc check` says what is still missing, and docs/reference/configuration.md lists "
          "every key.\n"
          "; Paths are relative to this file. Calibration finds the boxes and makes the matrices.",
          file);
    write_heading(file, "camera", "driver", chosen->camera_name.text);
    write_driver_keys(file, chosen, devices_camera_row(chosen->camera), chosen->camera->keys,
                      chosen->camera->key_count);
    write_common(file, "camera", NAMES("width", "height"), chosen->camera == &camera_udp_driver);
    write_common(file, "camera", NAMES("saturation", "timeout_ms"), false);
    write_heading(file, "sensor", "type", chosen->sensor.text);
    write_heading(file, "mirror", "driver", chosen->mirror_name.text);
    write_driver_keys(file, chosen, (struct camera_row){0}, chosen->mirror->keys,
                      chosen->mirror->key_count);
    write_common(file, "mirror", NAMES("actuators"), probe_cannot_ask_count(chosen->mirror));
    write_common(file, "mirror", NAMES("min", "max", "flat"), !chosen->mirror->has_default_limits);
    write_common(file, "mirror", NAMES("park", "max_step", "map", "max_difference"), false);
    write_heading(file, "control", "gain", NULL);
    write_common(file, "control", NAMES("leak"), false);
    write_heading(file, "compute", "engine", NULL);
    write_heading(file, "realtime", "ingest_core", NULL);
    write_common(file, "realtime", NAMES("output_core", "priority"), false);
}

static bool convert(const char *option, struct config_key key, const char *text,
                    struct config_value *value, struct error *error)
{
    char folder[PATH_MAX];
    if (!realpath(".", folder))
        return error_runtime(error, "the working directory has gone");
    if (!value_convert(&key, text, folder, value, error))
        return error_prefix(error, "--%s: ", option);
    for (const char *at = value->text; *at; at++)
        if (iscntrl((unsigned char)*at) || *at == '"' || *at == '\\')
            return error_input(error,
                               "--%s: an INI file cannot hold a name with a double quote, "
                               "a backslash or a control character",
                               option);
    return true;
}

static bool choose_device(struct chosen *chosen, const struct rtc_choices *choices,
                          struct error *error)
{
    struct camera_row row = devices_camera_row(chosen->camera);
    if (choices->producer && !row.producer_key)
        return error_input(error, "--producer is for --camera gentl");
    if (choices->device && !row.genicam)
        return error_input(error, "--device is for --camera aravis or gentl");
    return (!choices->device || convert("device", (struct config_key){.type = CONFIG_TEXT},
                                        choices->device, &chosen->device, error)) &&
           (!choices->producer || convert("producer", (struct config_key){.type = CONFIG_PATH},
                                          choices->producer, &chosen->producer, error));
}

char *rtc_template(const struct rtc_choices *choices, struct error *error)
{
    struct chosen chosen = {0};
    if (!convert("camera", table_key("camera", "driver"), choices->camera, &chosen.camera_name,
                 error) ||
        !convert("sensor", table_key("sensor", "type"), choices->sensor, &chosen.sensor, error) ||
        !convert("mirror", table_key("mirror", "driver"), choices->mirror, &chosen.mirror_name,
                 error))
        return NULL;
    chosen.camera = devices_find_camera(chosen.camera_name.text, false, error);
    chosen.mirror = chosen.camera ? devices_find_mirror(chosen.mirror_name.text, error) : NULL;
    if (!chosen.mirror) {
        error_prefix(error, "--%s: ", chosen.camera ? "mirror" : "camera");
        return NULL;
    }
    if (!choose_device(&chosen, choices, error))
        return NULL;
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
