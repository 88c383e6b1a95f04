/* The one table of keys. It drives the INI reader, `ctl get` and `set`, and the reference page. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* In the table, it stands for each name that a user gives. It never has a value. */
#define CONFIG_ANY_NAME "<name>"

enum config_type {
    CONFIG_INTEGER, /* or its one word in `choices` ("auto"), which is the number -1 */
    CONFIG_NUMBER,
    CONFIG_SWITCH, /* the text "on" or "off", and the number 1 or 0 */
    CONFIG_TEXT,
    CONFIG_PATH,      /* kept absolute */
    CONFIG_ARRAY,     /* the path of an array's file */
    CONFIG_CHOICE,    /* a word of `choices` in lower case; the number is its place, from 0 */
    CONFIG_DRIVER,    /* a name in lower case, or a plugin's absolute path, which begins with '/' */
    CONFIG_CORES,     /* a list such as 4-7,10 */
    CONFIG_ACTUATORS, /* likewise */
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order that the table is written
struct config_key {
    const char *section, *name;
    enum config_type type;
    const char *fallback; /* the default, as it would be written; NULL or "" for none */
    double min, max;      /* of integers, numbers and lists */
    const char *unit;     /* may be NULL */
    const char *choices;  /* "fp32|fp16" */
    bool required;
    bool live; /* may change while running */
    const char *help;
    bool joint;     /* in a device's section, but one for all of them, under the plain name */
    bool of_driver; /* set by config_add_keys() */
    bool hidden;    /* likewise: a driver has its name, so it stays at its default */
};

extern const struct config_key config_keys[];
extern const size_t config_key_count;
