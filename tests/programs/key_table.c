/* Prints a section's keys, or one of its drivers' own, as a table for the manual.
 * Without arguments it prints the section of each key.   usage: key_table [SECTION [DRIVER]] */
#include "config/value.h"
#include "rtc/devices/devices.h"

#include <stdio.h>
#include <string.h>

static void print_key(struct config_key key)
{
    char takes[256] = "array";
    if (key.type != CONFIG_ARRAY)
        value_describe(&key, takes, sizeof takes);
    printf("| `%s`%s", key.name, key.live ? "†" : "");
    if (key.fallback && *key.fallback)
        printf(" = `%s`", key.fallback);
    printf("%s | %s%s", key.required ? " (required)" : "",
           key.type == CONFIG_INTEGER ? "integer, " : "", takes);
    if (key.unit)
        printf(" (%s)", key.unit);
    printf(" | %s |\n", key.help);
}

static int print_own_keys(const char *section, const struct aortc_key *keys, size_t count)
{
    for (size_t i = 0; i < count; i++)
        print_key(devices_config_key(section, &keys[i]));
    return 0;
}

static int print_driver(const char *section, const char *name)
{
    struct error error;
    if (strcmp(section, "camera") == 0) {
        const struct aortc_camera_driver *camera = devices_find_camera(name, false, &error);
        return camera ? print_own_keys(section, camera->keys, camera->key_count) : 1;
    }
    const struct aortc_mirror_driver *mirror = devices_find_mirror(name, &error);
    return mirror ? print_own_keys(section, mirror->keys, mirror->key_count) : 1;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        for (size_t i = 0; i < config_key_count; i++)
            puts(config_keys[i].section);
        return 0;
    }
    puts("| Key and default | Takes | Meaning |\n|---|---|---|");
    if (argc > 2)
        return print_driver(argv[1], argv[2]);
    for (size_t i = 0; i < config_key_count; i++)
        if (strcmp(config_keys[i].section, argv[1]) == 0)
            print_key(config_keys[i]);
    return 0;
}
